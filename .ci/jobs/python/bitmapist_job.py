"""Activity and retention through bitmapist."""

from datetime import datetime

import bitmapist
from common import HOST, PORT, expect


def main() -> None:
    bitmapist.setup_redis("default", HOST, PORT)
    for day, step in ((1, 2), (2, 3)):
        for user in range(0, 600, step):
            bitmapist.mark_event("active", user, now=datetime(2024, 1, day))
    first, second = (bitmapist.DayEvents("active", 2024, 1, day) for day in (1, 2))
    expect([len(first), len(second), 4 in first, 4 in second], [300, 200, True, False])
    expect(list(first & second), list(range(0, 600, 6)))
    expect([len(first | second), len(first ^ second), len(first & ~second)], [400, 300, 200])
    expect(len(bitmapist.MonthEvents("active", 2024, 1)), 400)

    bitmapist.mark_unique("premium", 50_000_000)
    expect(len(bitmapist.UniqueEvents("premium") | first), 301)
    expect(sorted(bitmapist.get_event_names()), ["active", "premium"])
    bitmapist.delete_all_events()
    expect(len(first), 0)


if __name__ == "__main__":
    main()
