import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from kombu import Connection, Queue
from kombu.exceptions import ContentDisallowed

from twoclicks_core import folder_transport
from twoclicks_core.broker import JOB_QUEUE, create_celery
from twoclicks_core.settings import Settings


@pytest.fixture
def connect(tmp_path):
    return create_celery(Settings(data=tmp_path)).connection_for_write


def send(connection: Connection, *bodies, queue="q", **options):
    for body in bodies:
        connection.Producer().publish(body, routing_key=queue, **options)


def take_all(connection: Connection, queue="q"):
    bodies = []
    consumer = connection.Consumer(
        [Queue(queue)], callbacks=[lambda body, _: bodies.append(body)], no_ack=True
    )
    with consumer, suppress(TimeoutError):
        while True:
            connection.drain_events(timeout=0)
    return bodies


def test_messages_keep_their_order_and_their_queue(connect):
    with connect() as producer, connect() as consumer:
        send(producer, *({"n": n} for n in range(50)))
        send(producer, "elsewhere", queue="../other")
        assert take_all(consumer) == [{"n": n} for n in range(50)]
        assert take_all(consumer, "../other") == ["elsewhere"]


def test_competing_consumers_get_each_message_once(connect):
    def consume(_):
        with connect() as connection:
            return take_all(connection)

    with connect() as producer, ThreadPoolExecutor(4) as pool:
        send(producer, *([n] for n in range(400)))
        shares = list(pool.map(consume, range(4)))
    assert sorted(n for share in shares for (n,) in share) == list(range(400))


@pytest.mark.parametrize("waits_for", ["a message", "an acknowledgement"])
def test_a_sleeping_consumer_is_woken_and_does_not_poll(connect, monkeypatch, waits_for):
    monkeypatch.setattr(folder_transport, "POLL_SECONDS", 3600)
    messages = []
    with connect() as producer, connect() as consumer:
        consumer.Consumer([Queue("q")], on_message=messages.append, prefetch_count=1).consume()
        send(producer, "first")
        consumer.drain_events()
        steps = [messages[0].ack, lambda: send(producer, "second")]
        early, late = steps if waits_for == "a message" else steps[::-1]
        early()
        sleeper = threading.Thread(target=consumer.drain_events, daemon=True)
        sleeper.start()
        sleeper.join(0.1)
        assert len(messages) == 1
        late()
        sleeper.join(30)
        assert [message.payload for message in messages] == ["first", "second"]


def test_what_a_crash_leaves_behind_is_cleared_away(connect, tmp_path):
    with connect() as producer, connect() as consumer:
        send(producer, "unread", queue="replies-of-a-dead-server")
        abandoned = producer.transport.folder("replies-of-a-dead-server")
        os.utime(abandoned, (0, time.time() - 2 * folder_transport.ABANDONED_SECONDS))
        bells = producer.transport.folder("q") / "bells"
        bells.mkdir(parents=True)
        stale = bells / f"{producer.transport.port}.port"
        stale.touch()
        os.utime(stale, (0, 0))
        (bells.parent / "0-cut-off.json").write_text('{"body":')
        send(producer, "whole")
        assert take_all(consumer) == ["whole"]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_worker_refuses_a_pickle(tmp_path):
    celery = create_celery(Settings(data=tmp_path))
    with celery.connection_for_read() as connection:
        send(connection, {}, queue="long", serializer="pickle")
        celery.amqp.TaskConsumer(
            connection, [JOB_QUEUE], on_message=lambda message: message.decode()
        ).consume()
        with pytest.raises(ContentDisallowed):
            connection.drain_events(timeout=0)
