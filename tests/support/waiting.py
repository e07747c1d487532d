import time


def wait_until(condition, what="the condition", timeout=240):
    """The condition's first truthy result. The limit allows for an audit that rests in step with a busy machine."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}."
        time.sleep(0.02)
    return result
