"""The values that options take. Apart from the analyses, so that ``--help`` need not import them."""
