"""Runs the checks of queues in jms/ through Apache Qpid JMS, and inspects what they left behind."""

from harness.links import bodies


def test_commit_and_rollback(broker, run_check):
    run_check(broker, "commitAndRollback")
    assert (broker.depth("IN"), bodies(broker.browse("OUT"))) == (0, ["kept"])


def test_p02_rollback_with_prefetch_restores_the_order(broker, run_check):
    run_check(broker, "rollbackWithPrefetch")
    assert broker.depth("Q") == 0


def test_p03_a_refused_send_makes_commit_throw_rolled_back(broker, run_check):
    broker.create("FULL", max_depth=1)
    broker.put("FULL", ["earlier"])
    run_check(broker, "refusedSendFailsCommit")
    assert bodies(broker.browse("FULL")) == ["earlier"]
    assert bodies(broker.browse("ROOMY")) == ["next transaction"]


def test_receive_without_waiting_and_with_a_timeout(broker, run_check):
    run_check(broker, "boundedReceives")
    broker.expect("Q", depth=0, dequeued=4)


def test_client_acknowledge(broker, run_check):
    run_check(broker, "clientAcknowledge")
    broker.expect("Q", depth=0, dequeued=4)


def test_queue_browser(broker, run_check):
    broker.put("Q", map(str, range(2500)))
    run_check(broker, "browse")
    broker.expect("Q", depth=2500, dequeued=0)


def test_request_and_reply_over_a_temporary_queue(broker, run_check):
    run_check(broker, "requestReply")
    broker.expect("REQUESTS", depth=0, dequeued=1)


def test_the_six_body_types(broker, run_check):
    run_check(broker, "bodyTypes")
    broker.expect("Q", depth=0, dequeued=6)


def test_a_dead_letter_says_why(broker, run_check):
    broker.create("Q", backout_threshold=2)
    run_check(broker, "deadLetter")
    broker.expect("Q", depth=0, dead_lettered=1)


def test_an_expired_message_is_readable_from_its_expiry_queue(broker, run_check):
    broker.create("EXPIRED")
    broker.create("Q", expiry_queue="EXPIRED")
    run_check(broker, "expiredMessage")
    broker.expect("Q", depth=0, expired=1)


def test_refusals_become_the_standard_exceptions(start_broker, run_check):
    broker = start_broker(dev=False)
    broker.create("Q", max_depth=1)
    run_check(broker, "refusals")
    assert bodies(broker.browse("Q")) == ["fits"]
