"""What the peers know of the workload."""
import functools
import time

# Each column, with its type in the events.
COLUMNS = {
    "order_id": "long", "customer_id": "long", "product_id": "int", "quantity": "int",
    "order_total": "string", "currency": "string", "status": "string", "city": "string", "note": "string",
    "gift": "boolean", "created_at": "long", "updated_at": "long",
}
TIMES = ("created_at", "updated_at")


def timed(method):
    """Answer with the time that a method took, and the count that it returned."""

    @functools.wraps(method)
    def wrapper(*args, **named):
        start = time.perf_counter()
        count = method(*args, **named)
        return {"seconds": time.perf_counter() - start, "count": count}

    return wrapper
