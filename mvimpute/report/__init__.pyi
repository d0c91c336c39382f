from .page import Page as Page
from .run import write_report as write_report
