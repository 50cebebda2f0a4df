"""Everyday jobs through redis-py, in both protocols."""

import redis
from common import HOST, PORT, expect, wait_until
from redis.cache import CacheConfig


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


def lock(client: redis.Redis) -> None:
    with client.lock("report", timeout=100) as held:
        expect(client.lock("report").acquire(blocking=False), False)
        held.extend(1000)
        expect(client.expiretime("report") > client.time()[0] + 1000, True)
    expect(client.exists("report"), 0)


def messages(client: redis.Redis) -> None:
    with client.pubsub() as listener:
        listener.psubscribe("news.*")
        expect(listener.get_message(timeout=60)["type"], "psubscribe")
        expect(client.publish("news.geo", "moved"), 1)
        expect(listener.get_message(timeout=60)["data"], "moved")


def client_side_cache(writer: redis.Redis) -> None:
    writer.set("price", 1)
    with redis.Redis(HOST, PORT, protocol=3, cache_config=CacheConfig()) as reader:
        writer.config_resetstat()
        expect([reader.get("price") for _ in range(5)], [b"1"] * 5)
        expect(writer.info("commandstats")["cmdstat_get"]["calls"], 1)
        writer.set("price", 2)
        wait_until("a write reaches the cache", lambda: reader.get("price") == b"2")
        writer.flushall()
        wait_until("a flush reaches the cache", lambda: reader.get("price") is None)


JOBS = (
    retention,
    unique_visitors,
    nearby,
    cache_and_queue,
    optimistic_update,
    lock,
    messages,
    client_side_cache,
)


def main() -> None:
    for protocol in (2, 3):
        with redis.Redis(HOST, PORT, protocol=protocol, decode_responses=True) as client:
            for job in JOBS:
                client.flushall()
                job(client)


if __name__ == "__main__":
    main()
