"""The linear learners, on more probes than memory holds: passes, the elastic-net path, and ridge."""
