"""The Flower ServerApp of a deployment."""

from collections.abc import Callable, Mapping
from typing import Any

from flwr.serverapp import Grid, ServerApp


def serving(main: Callable[[Grid, Mapping[str, Any]], object]) -> ServerApp:
    """An app that calls `main` with Flower's grid and the run's config."""
    app = ServerApp()

    @app.main()
    def serve(grid: Grid, context: Any) -> None:
        main(grid, context.run_config)

    return app
