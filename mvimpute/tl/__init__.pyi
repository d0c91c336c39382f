from ._compare import compare as compare
from ._crosscheck import crosscheck as crosscheck
from ._de import de as de
from ._diagnose import diagnose as diagnose
