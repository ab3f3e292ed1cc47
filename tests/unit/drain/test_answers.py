import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.answers import Answer, interpret, refusal_for
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import ApiError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Budget, Pod

BUDGET = "Cannot evict pod as it would violate the pod's disruption budget."
POD = Pod({"metadata": {"name": "web"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}})


def error(status, message, *causes, retry_after=0):
    return ApiError("an eviction", status, {"message": message, "details": {"causes": list(causes)}}, retry_after)


def budget(version, allowed):
    return Budget({"metadata": {"name": "b", "resourceVersion": version}, "status": {"disruptionsAllowed": allowed}})


@pytest.mark.parametrize(
    ("refusal", "answer"),
    [
        (error(429, BUDGET, {"reason": "DisruptionBudget", "message": "needs 2 healthy pods"}), Answer.BUDGET),
        (
            error(429, BUDGET, {"message": "The disruption budget b is still being processed by the server."}),
            Answer.RETRY,
        ),
        (error(429, "Too many requests, please try again later."), Answer.OVERLOAD),
        (error(429, 'admission webhook "v" denied the request: Evacuation in progress'), Answer.WEBHOOK),
        (error(404, 'admission webhook "v" denied the request: no such cluster'), Answer.WEBHOOK),
        (error(429, 'admission webhook "v" denied the request: VMI a is not live-migratable'), Answer.FORBIDDEN),
        (error(500, "This pod has more than one PodDisruptionBudget, which is not supported."), Answer.MANY_BUDGETS),
        (error(500, 'failed calling webhook "v"'), Answer.SERVER_ERROR),
        (error(403, "it is being terminated", {"reason": "NamespaceTerminating"}), Answer.GONE),
        (error(403, "pdb disruptions allowed is negative"), Answer.SERVER_ERROR),
        (error(403, 'User "a" cannot create resource "pods/eviction"'), Answer.FORBIDDEN),
        (error(404, "not found"), Answer.GONE),
        (error(409, "the UID in the precondition (a) does not match the UID in record (b)"), Answer.GONE),
        (error(409, "the object has been modified"), Answer.RETRY),
        (error(504, 'couldn\'t update PodDisruptionBudget "b" due to conflicts'), Answer.RETRY),
        (error(400, "name in URL does not match"), Answer.FORBIDDEN),
        (error(0, "connection reset"), Answer.UNKNOWN),
        (error(503, "unavailable"), Answer.UNKNOWN),
    ],
)
def test_each_answer_has_its_meaning(refusal, answer):
    assert interpret(refusal) is answer


def test_a_budget_is_asked_again_when_it_opens_and_not_on_a_quick_timer():
    refusal = refusal_for(error(429, BUDGET), POD, [budget("1", 0)], None, 0)

    assert not refusal.worth_retrying(POD, [budget("1", 0)], 20)
    assert not refusal.worth_retrying(POD, [budget("2", 0)], 0.1)
    assert refusal.worth_retrying(POD, [budget("2", 1)], 0.1)
    assert refusal.worth_retrying(POD, [], 0.1)
    assert refusal.worth_retrying(POD, [budget("1", 0)], 30)


def test_server_errors_are_retried_a_bounded_number_of_times():
    refusals = [None]
    for _ in range(8):
        refusals.append(refusal_for(error(500, "failed calling webhook"), POD, [], refusals[-1], 0))

    assert [refusal.hopeless for refusal in refusals[1:]] == [False] * 7 + [True]


def test_an_overloaded_server_is_left_alone_for_as_long_as_it_asks():
    assert refusal_for(error(429, "Too many requests", retry_after=16), POD, [], None, 0).retry_at == 16
