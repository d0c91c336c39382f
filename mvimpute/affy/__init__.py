"""Affymetrix's MAS 5.0 detection calls and signal, on probe arrays, and the MAQC filters built on calls."""
