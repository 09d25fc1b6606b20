"""optuna-dashboard, made to tell the truth about constraints."""

from optuna_statfilter.extras import require

require("optuna_dashboard", "dashboard")

from optuna_statfilter.dashboard.callback import DashboardCallback  # noqa: E402

__all__ = ["DashboardCallback"]
