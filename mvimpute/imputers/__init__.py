"""The imputers, on plain genes x samples arrays. ``impute`` runs any of them and keeps the promises."""

from mvimpute.imputers.registry import REGISTRY, Method, methods, register_imputer
from mvimpute.imputers.runner import Fit, impute

__all__ = ["REGISTRY", "Fit", "Method", "impute", "methods", "register_imputer"]
