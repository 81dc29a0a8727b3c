import os
from pathlib import Path

import cohortkit

project = "cohortkit"
author = "The cohortkit developers"
copyright = "2027, the cohortkit developers"
release = cohortkit.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "cyclopts.sphinx_ext"]
myst_enable_extensions = ["colon_fence", "dollarmath"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
# scikit-learn adds these to every estimator, with links into its own manual.
autodoc_default_options = {"exclude-members": "set_fit_request, set_score_request"}
exclude_patterns = ["_build"]

html_theme = "pydata_sphinx_theme"
html_title = "cohortkit"
html_show_sourcelink = False

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300
nb_output_stderr = "remove"
suppress_warnings = ["myst-nb.lexer"]  # of the examples that are not run

# Worked examples read public data sets that the project does not ship.
data = Path(os.environ.setdefault("COHORTKIT_DATA", str(Path(__file__).resolve().parents[2] / "shared/data")))
nb_execution_excludepatterns = [] if data.is_dir() else ["example.md"]
