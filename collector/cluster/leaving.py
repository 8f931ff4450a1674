"""How a consumer leaves its group. librdkafka's `close` may never return."""

import logging
import threading
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5


def leave_group(consumer: Consumer, seconds: float = _TIMEOUT_SECONDS) -> None:
    """Leaves the group. After `seconds`, that goes on in a thread that keeps no process alive."""
    leaving = threading.Thread(target=_leave, args=(consumer,), name="leaving", daemon=True)
    leaving.start()
    leaving.join(seconds)
    if leaving.is_alive():
        log.warning("Kafka did not confirm that a consumer left: its partitions may move late")


def _leave(consumer: Consumer) -> None:
    # A rebalance during `close` can block with the interpreter's lock held, so all come before it.
    # See https://github.com/confluentinc/librdkafka/issues/4884.
    with suppress(KafkaException):
        consumer.unsubscribe()
        while consumer.memberid() or consumer.assignment():
            consumer.poll(0.02)
    consumer.close()
