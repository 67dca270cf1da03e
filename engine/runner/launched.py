"""The process behind a `Launch`. It replies with progress, then with an error or with null."""

from contextlib import closing

import msgspec

from engine.runner import child
from engine.runner.local import LocalExecutor
from engine.runner.order import Order
from engine.runner.session import Session
from store.errors import UserError


def main() -> None:
    lines, reply = child.serve()
    order = msgspec.json.decode(next(lines), type=Order)
    ending = None
    try:
        with closing(LocalExecutor()) as executor:
            for progress in Session(order, executor).run():
                reply(msgspec.json.encode(progress))
    except UserError as error:
        ending = error.problem, error.remedy
    reply(msgspec.json.encode(ending))


if __name__ == "__main__":
    main()
