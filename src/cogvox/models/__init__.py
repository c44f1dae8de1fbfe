"""Estimators for scikit-learn, and the solvers behind them."""
