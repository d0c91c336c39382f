from ._imputations import imputations as imputations
from ._ranking import ranking as ranking
