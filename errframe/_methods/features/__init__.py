"""Features and their levels. A verb calls `read_candidates`, reads its cases, and then calls `surveyed`."""

from errframe._methods.features.candidates import Candidates, read_candidates
from errframe._methods.features.survey import Feature, Survey, surveyed

__all__ = ["Candidates", "Feature", "Survey", "read_candidates", "surveyed"]
