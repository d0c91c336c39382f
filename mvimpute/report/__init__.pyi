from .page import Page as Page
from .run import write_report as write_report
from .study import overview as overview
from .study import write_study_report as write_study_report
