"""What leaves each site under a strategy, and who sees it, in plain words."""

from fedfair.federation.client import Client
from fedfair.federation.strategy import Strategy

_SERVER = "The server"


def disclosure(strategy: Strategy, *, sends_baseline: bool) -> list[list[str]]:
    """Rows of (what, who sees it, what protects the rows), for the strategy's job as a deployment."""
    config, epsilons = strategy.federation.config, strategy.federation.config.epsilon
    if strategy.is_baseline or strategy.pools_data:
        return [["Every row" if strategy.pools_data else "Nothing", _SERVER, "Nothing"]]
    spent = " to ".join(f"{each:g}" for each in sorted({min(epsilons), max(epsilons)})) if epsilons else ""
    private = (
        f"Differential privacy, with ε = {spent} and δ = {config.delta:g} for everything together" if spent else ""
    )
    leaky, plain = private or "Nothing: it can give rows away", private or "Nothing"
    lines = [["The site's name, and its number of rows", _SERVER, plain]]
    if not private:
        lines.append(["Warnings and errors about its file. An error may quote a cell.", _SERVER, plain])
    if strategy.federation.space is not None:
        width = strategy.federation.space.features.shape[1] - 1
        what = f"Once: the sums over its rows of products of {width:,} features, with each other and with the label"
        lines.append(
            [what, _SERVER, private or "It can give rows away, so it leaves only a site that trusts the server"]
        )
    if strategy.trains:
        what = f"In each of {config.rounds:,} rounds: the change to each of {len(strategy.held[0]):,} parameters"
        lines.append([what, _SERVER, leaky])
    if strategy.needs_standalone or sends_baseline:
        lines.append(["In each round: its standalone model, which is made of its rows alone", _SERVER, leaky])
    if strategy.needs_losses:
        lines.append(["In each round: its model's loss on its rows", _SERVER, plain])
    if strategy.local_training is not Client:
        lines.append(["In each round: its change to a second model, or that model's score on its rows", _SERVER, leaky])
    if config.tune:
        lines.append(["At the end: its model after one more pass over its rows", _SERVER, leaky])
    if set(config.kinds) != {"honest"}:
        lines.append(
            ["In each round: any totals that its kind of client reports, such as rows acquired", _SERVER, plain]
        )
    return [
        *lines,
        ["Rewards: models that are made of all the above", "The other members", leaky],
        ["The result: every member's model, score and value", "The server, and whoever is given its folder", leaky],
        ["The server's validation and test rows, if they were copied from the site", _SERVER, "Nothing"],
    ]
