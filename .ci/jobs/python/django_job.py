"""Django's cache and sessions through django-redis."""

from common import URL, expect
from django.conf import settings
from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import caches
from django_redis.cache import RedisCache


def main() -> None:
    backend = {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": f"{URL}/2"}
    settings.configure(CACHES={"default": backend})
    cache = caches["default"]
    assert isinstance(cache, RedisCache)

    cache.set("page", {"title": "Café", "body": bytes(range(256))}, timeout=1000)
    expect(cache.get("page"), {"title": "Café", "body": bytes(range(256))})
    expect([cache.add("page", 0), 900 < cache.ttl("page") <= 1000], [False, True])
    expect([cache.persist("page"), cache.ttl("page")], [True, None])
    cache.set_many({"hits:a": 1, "hits:b": 2**53 + 1})
    expect([cache.incr("hits:a", 41), cache.decr("hits:a")], [42, 41])
    expect(cache.get_many(["hits:a", "hits:b", "none"]), {"hits:a": 41, "hits:b": 2**53 + 1})
    with cache.lock("refresh", timeout=100):
        expect(cache.lock("refresh").acquire(blocking=False), False)
    expect([cache.delete_pattern("hits:*"), cache.keys("*")], [2, ["page"]])

    session = SessionStore()
    session["user"] = "ann"
    session.save()
    expect(SessionStore(session.session_key)["user"], "ann")


if __name__ == "__main__":
    main()
