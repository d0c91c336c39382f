from ._read import read as read
from ._write import check_format as check_format
from ._write import write as write
from ._write import write_table as write_table
from .samples import attach_samples as attach_samples
