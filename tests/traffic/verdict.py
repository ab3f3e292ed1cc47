"""Reports an outcome, and says whether it is good enough."""

LEAST_REQUESTS = 5000


def table(outcome):
    rows = [f"{'app':<14} requests  failed  longest gap  errors"]
    for name, tally in (outcome.http | ({"redis": outcome.redis} if outcome.redis else {})).items():
        errors = ", ".join(f"{count} {reason}" for reason, count in tally.errors.most_common())
        rows.append(
            f"{name:<14} {tally.requests:>8}  {tally.failed:>6}  {tally.longest_gap:>9.2f} s  {errors}".rstrip()
        )
    return "\n".join(rows)


def summary(outcome):
    tallies = outcome.http.values()
    failed, requests = sum(tally.failed for tally in tallies), sum(tally.requests for tally in tallies)
    text = f"{failed} failed of {requests} HTTP requests, longest gap {max(t.longest_gap for t in tallies):.2f} s"
    if redis := outcome.redis:
        text += f"; {redis.lost} lost of {len(redis.answers)} acknowledged Redis writes, {redis.failed} refused"
    return f"{text}; {outcome.seconds:.0f} s"


def harm(outcome):
    """Yield each way in which an outcome breaks the promise, or is too small to show that it holds."""
    for name, tally in outcome.http.items():
        if tally.failed:
            yield f"{tally.failed} requests to {name} failed"
    if (requests := sum(tally.requests for tally in outcome.http.values())) < LEAST_REQUESTS:
        yield f"only {requests} requests were made"
    if outcome.redis and outcome.redis.lost:
        yield f"{outcome.redis.lost} acknowledged writes were lost"
    if outcome.redis and not outcome.redis.answers:
        yield "Redis acknowledged no write"
    if outcome.killed:
        yield f"{', '.join(outcome.killed)} died with a node"


def blindness(outcome):
    """The control must fail, or a clean result means nothing."""
    if not all(tally.failed for tally in outcome.http.values()):
        yield "an app lost no request without the wait, so this test cannot see a balancer's lag"
