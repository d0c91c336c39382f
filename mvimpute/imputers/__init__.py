"""The imputers, on plain genes x samples arrays. ``impute`` runs any of them and keeps the promises."""

from mvimpute.imputers.registry import REGISTRY, Method, methods, register_imputer
from mvimpute.imputers.runner import Fit, check_parameters, impute

__all__ = ["REGISTRY", "Fit", "Method", "check_parameters", "impute", "methods", "register_imputer"]
