from ._compare import impact as impact
from ._compare import imputed_vs_true as imputed_vs_true
from ._compare import ranking as ranking
from ._de import volcano as volcano
from ._gaps import distributions as distributions
from ._gaps import gaps as gaps
from ._gaps import gaps_by_intensity as gaps_by_intensity
from ._present import percent_present as percent_present
