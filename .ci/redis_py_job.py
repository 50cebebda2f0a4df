"""Everyday jobs through redis-py, in both protocols. The argument is the server's port."""

import sys

import redis


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"got {actual!r} instead of {expected!r}")


def retention(client: redis.Redis) -> None:
    with client.pipeline(transaction=False) as pipe:
        for user in range(0, 3000, 2):
            pipe.setbit("monday", user, 1)
        for user in range(0, 3000, 3):
            pipe.setbit("tuesday", user, 1)
        expect(pipe.execute(), [0] * 2500)
    client.bitop("AND", "both", "monday", "tuesday")
    expect(client.bitcount("both"), 500)
    counter = client.bitfield("rate", default_overflow="SAT")
    expect(counter.incrby("u4", 0, 9).incrby("u4", 0, 9).execute(), [9, 15])


def unique_visitors(client: redis.Redis) -> None:
    client.pfadd("home", "ann", "bob", "cy")
    client.pfadd("item", "ann", "dee")
    client.pfmerge("site", "home", "item")
    expect(client.pfcount("site"), 4)


def nearby(client: redis.Redis) -> None:
    client.geoadd("shops", (5.0, 45.0, "here", 5.1, 45.0, "near", 9.0, 45.0, "far"))
    found = client.geosearch("shops", member="here", radius=20, unit="km", sort="ASC")
    expect(found, ["here", "near"])
    expect(client.geodist("shops", "here", "near", "km"), 7.8647)


def cache_and_queue(client: redis.Redis) -> None:
    expect(client.set("lock", "me", nx=True, ex=600), True)
    expect(client.set("lock", "you", nx=True), None)
    client.hset("user", mapping={"name": "Ann", "visits": 1})
    expect(client.hgetall("user"), {"name": "Ann", "visits": "1"})
    client.rpush("jobs", "first", "second")
    expect(client.blmove("jobs", "started", 1), "first")
    expect(sorted(client.scan_iter("*s*r*")), ["started", "user"])


def optimistic_update(client: redis.Redis) -> None:
    with client.pipeline() as pipe:
        pipe.set("stock", 5)
        pipe.decr("stock")
        expect(pipe.execute(), [True, 4])
        pipe.watch("stock")  # type: ignore[no-untyped-call]
        client.decr("stock")
        pipe.multi()
        pipe.set("stock", 0)
        try:
            pipe.execute()
        except redis.WatchError:
            expect(client.get("stock"), "3")
        else:
            raise AssertionError("EXEC ran although a watched key had changed")


def main() -> None:
    jobs = (retention, unique_visitors, nearby, cache_and_queue, optimistic_update)
    for protocol in (2, 3):
        with redis.Redis(
            "127.0.0.1", int(sys.argv[1]), protocol=protocol, decode_responses=True
        ) as client:
            for job in jobs:
                client.flushall()
                job(client)
                print(f"ok: redis-py, RESP{protocol}, {job.__name__}")


if __name__ == "__main__":
    main()
