from ._impute import impute as impute
from ._mask import mask as mask
