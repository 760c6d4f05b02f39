"""How far the online fits are from exact ones."""

import numpy as np
from scipy.special import expit, logit

import almoner as al
from benchmarks.tables import from_columns, print_table

SIZE, ROWS, FIRST_SEED, RIDGE = 8, 200_000, 100, 1.0
CHECKS = np.array([*np.geomspace(10, 50_000, 30), ROWS], int)
UNITS = np.geomspace(1e-3, 1e4, SIZE)
CASES = [
    "plain",
    "rare successes",
    "collinear",
    "badly scaled",
    "separable",
    "separable and badly scaled",
]


ORDERS = {
    "shuffled": lambda x, y, arms: np.arange(len(y)),
    "failures first": lambda x, y, arms: np.argsort(y, kind="stable"),
    "successes first": lambda x, y, arms: np.argsort(-y, kind="stable"),
    "by a feature": lambda x, y, arms: np.argsort(x[:, 1]),
    "by arm": lambda x, y, arms: np.argsort(arms, kind="stable"),
    "by arm and outcome": lambda x, y, arms: np.lexsort((y, arms)),
}


def sample(case, rng):
    x, theta = rng.normal(size=(ROWS, SIZE)), rng.normal(size=SIZE) * 2 / SIZE**0.5
    x[:, 0] = 1.0
    if case == "rare successes":
        theta[0] = -6.0
    if case == "collinear":
        x[:, 2] = x[:, 1] + 1e-4 * x[:, 2]
    y = x @ theta > 0 if "separable" in case else rng.random(ROWS) < expit(x @ theta)
    return x * UNITS if "scaled" in case else x, y.astype(float)


def exact_logistic(x, y, start, ridge=RIDGE):
    """Damped Newton on all rows, to convergence. Returns the fit and its Hessian."""

    def loss(theta):
        return np.logaddexp(0, (1 - 2 * y) * (x @ theta)).sum() + ridge * theta @ theta / 2

    theta = start
    for _ in range(500):
        chance = expit(x @ theta)
        gradient = x.T @ (chance - y) + ridge * theta
        hessian = (x.T * (chance * (1 - chance))) @ x + ridge * np.eye(len(theta))
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-8:
            return theta, hessian
        before = loss(theta)
        while loss(theta - step) > before:
            step /= 2
        theta = theta - step
    raise RuntimeError("the exact fit did not converge")


def logistic_errors(case, seed):
    """‖θ̂ − θ‖ in the Hessian's norm: the error, in standard errors, along the worst direction."""
    x, y = sample(case, np.random.default_rng(seed))
    policy, exact, done = al.LogisticUCB(1, SIZE, ridge=RIDGE), np.zeros(SIZE), 0
    for end in CHECKS:
        for row in range(done, end):
            policy.update(0, y[row], x[row])
        (exact, hessian), done = exact_logistic(x[:end], y[:end], exact), end
        error = policy.learner.model.beliefs.means[0] - exact
        yield (error @ hessian @ error) ** 0.5


def logistic(seeds):
    rows, headings = (
        [],
        ["Median to 50,000 rows", "95th percentile", "Worst", "Worst at 200,000 rows"],
    )
    for case in CASES:
        errors = np.array([list(logistic_errors(case, seed)) for seed in seeds])
        figures = *np.quantile(errors[:, :-1], [0.5, 0.95, 1]), errors[:, -1].max()
        rows.append(
            {"Data": case} | {h: f"{f:.2f}" for h, f in zip(headings, figures, strict=True)}
        )
    print_table(rows)


def trial(rng, rows, size=SIZE):
    """Two arms, one three times as common, and features that are normal, skewed and rare."""
    x, arms = rng.normal(size=(rows, size)) / 2, 1 * (rng.random(rows) < 0.25)
    x[:, 0], x[:, 2], x[:, -1] = 1.0, np.exp(x[:, 2]) - 1, rng.random(rows) < 0.02
    theta = rng.normal(size=(2, size)) * 3 / size**0.5
    theta[:, 0] = -1.5, -0.5
    return x, 1.0 * (rng.random(rows) < expit((x * theta[arms]).sum(axis=1))), arms


def ordered_errors(make, seed, rows=ROWS, size=SIZE):
    """By order: the worse arm's distance from the exact fit, as a multiple of sampling error.

    That is √d standard errors, the usual distance of the exact fit from the truth.
    """
    x, y, arms = trial(np.random.default_rng(seed), rows, size)
    fits = [exact_logistic(x[arms == a], y[arms == a], np.zeros(size), 0.1) for a in range(2)]
    distances = {}
    for name, order in ORDERS.items():
        policy, rank = make(2, size), order(x, y, arms)
        policy.update_many(arms[rank], y[rank], x[rank])
        logits = logit([policy.estimate(row).mean for row in x[:500]])
        online = np.linalg.lstsq(x[:500], logits)[0].T
        errors = [(o - e) @ h @ (o - e) for o, (e, h) in zip(online, fits, strict=True)]
        distances[name] = (max(errors) / size) ** 0.5
    return distances


def orders(seeds):
    columns = {}
    for make in (al.LogisticUCB, al.EffectThompson):
        runs = [ordered_errors(make, seed) for seed in seeds]
        errors = {name: [run[name] for run in runs] for name in ORDERS}
        columns[make.__name__] = {n: f"{np.mean(e):.2f} ({max(e):.2f})" for n, e in errors.items()}
    print_table(from_columns("Order of the rows", columns))


def ridge(lots, rows=100_000):
    """Single updates on badly scaled features, against a QR solve that never squares them."""
    rng, policy = np.random.default_rng(0), al.LinUCB(1, SIZE, ridge=RIDGE, noise=1.0)
    theta = rng.normal(size=SIZE) / UNITS
    triangle = np.column_stack([RIDGE**0.5 * np.eye(SIZE), np.zeros(SIZE)])
    for _ in range(lots):
        x = rng.normal(3.0, size=(rows, SIZE)) * UNITS
        y = rng.normal(x @ theta)
        for features, reward in zip(x, y.tolist(), strict=True):
            policy.update(0, reward, features)
        triangle = np.linalg.qr(np.vstack([triangle, np.column_stack([x, y])]), mode="r")
    root, beliefs = triangle[:SIZE, :SIZE], policy.learner.model.beliefs
    exact = np.linalg.solve(root, triangle[:SIZE, SIZE])
    error = beliefs.means[0] - exact
    widths = np.linalg.svd(beliefs.root(0) @ root.T, compute_uv=False)
    largest = {
        "Coefficients, relative": f"{np.abs(error / exact).max():.1e}",
        "Coefficients, in standard errors": f"{np.linalg.norm(root @ error):.1e}",
        "Widths, relative": f"{np.abs(widths - 1).max():.1e}",
    }
    print_table(
        from_columns(f"Ridge after {lots * rows:,} updates", {"Largest difference": largest})
    )


def main(*, seeds: int = 10, lots: int = 100):
    """The ridge fit takes `lots` of 100,000 updates."""
    logistic(range(FIRST_SEED, FIRST_SEED + seeds))
    orders(range(FIRST_SEED, FIRST_SEED + seeds))
    ridge(lots)
