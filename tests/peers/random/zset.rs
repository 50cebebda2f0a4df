//! Random commands of the zset family.

use super::{Family, Gen};
use crate::support::Mark::{Exact, Shape};
use crate::support::{Command, cmd};

/// Ranges of members have a meaning only where all scores are equal, so they get their own key.
const LEX: &str = "zset-lex";

#[rustfmt::skip]
pub const FAMILY: Family = Family { name: "zset", wrong_type: "SET other text", rules: &[
    (25, Exact, |g| cmd!["ZADD", g.key(), conditions(g), g.many(1..=6, |g| cmd![g.float(), g.member()])]),
    (1, Exact, |g| cmd!["ZADD", g.key(), g.many(50..=300, |g| cmd![g.float(), g.int(0..=999)])]),
    (4, Exact, |g| cmd!["ZADD", g.key(), conditions(g), "INCR", g.float(), g.member()]),
    (4, Exact, |g| cmd!["ZINCRBY", g.key(), g.float(), g.member()]),
    (4, Exact, |g| cmd!["ZREM", g.key(), g.many(1..=3, Gen::member)]),
    (1, Exact, |g| cmd!["ZCARD", g.key()]),
    (2, Exact, |g| cmd!["ZSCORE", g.key(), g.member()]),
    (2, Exact, |g| cmd!["ZMSCORE", g.key(), g.many(1..=3, Gen::member)]),
    (4, Exact, |g| cmd![g.one_of("ZRANK|ZREVRANK"), g.key(), g.member(), g.maybe("WITHSCORE")]),
    (4, Exact, |g| cmd![g.one_of("ZRANGE|ZREVRANGE"), g.key(), g.index(), g.index(), g.maybe("REV"), scores(g)]),
    (4, Exact, |g| cmd!["ZRANGE", g.key(), score_range(g), "BYSCORE", g.maybe("REV"), limit(g), scores(g)]),
    (4, Exact, |g| cmd![g.one_of("ZRANGEBYSCORE|ZREVRANGEBYSCORE"), g.key(), score_range(g), scores(g), limit(g)]),
    (2, Exact, |g| cmd!["ZRANGESTORE", g.key(), g.key(), g.index(), g.index(), g.maybe("REV")]),
    (2, Exact, |g| cmd!["ZRANGESTORE", g.key(), g.key(), score_range(g), "BYSCORE", g.maybe("REV"), limit(g)]),
    (3, Exact, |g| cmd![g.one_of("ZCOUNT|ZCOUNT|ZREMRANGEBYSCORE"), g.key(), score_range(g)]),
    (1, Exact, |g| cmd!["ZREMRANGEBYRANK", g.key(), g.index(), g.index()]),
    (4, Exact, |g| cmd!["ZADD", LEX, g.many(1..=6, |g| cmd![0, g.member()])]),
    (3, Exact, |g| cmd![g.one_of("ZRANGEBYLEX|ZREVRANGEBYLEX"), LEX, lex_range(g), limit(g)]),
    (2, Exact, |g| cmd!["ZRANGE", LEX, lex_range(g), "BYLEX", g.maybe("REV"), limit(g)]),
    (1, Exact, |g| cmd!["ZRANGESTORE", g.key(), LEX, lex_range(g), "BYLEX", g.maybe("REV"), limit(g)]),
    (3, Exact, |g| cmd![g.one_of("ZLEXCOUNT|ZLEXCOUNT|ZREMRANGEBYLEX"), LEX, lex_range(g)]),
    (3, Exact, |g| cmd![g.one_of("ZPOPMIN|ZPOPMAX"), g.key(), g.sometimes(|g| g.int(-1..=4))]),
    (2, Exact, |g| cmd!["ZMPOP", multi_pop(g)]),
    (1, Exact, |g| {
        let command = cmd![g.one_of("BZPOPMIN|BZPOPMAX"), g.many(1..=2, Gen::key), filled_key(g), 0];
        g.intact(command)
    }),
    (1, Exact, |g| {
        let command = cmd!["BZMPOP", 0, 2, g.key(), filled_key(g), g.one_of("MIN|MAX COUNT 2")];
        g.intact(command)
    }),
    (2, Shape, |g| cmd!["ZRANDMEMBER", g.key(), g.sometimes(|g| cmd![g.int(-9..=9), scores(g)])]),
    (2, Shape, |g| cmd!["ZSCAN", g.key(), 0, "COUNT", 100_000, g.maybe("MATCH ?|MATCH [a-f]*")]),
    (4, Exact, |g| cmd![g.one_of("ZUNION|ZINTER"), weighted_inputs(g), scores(g)]),
    (3, Exact, |g| cmd![g.one_of("ZUNIONSTORE|ZINTERSTORE"), g.key(), weighted_inputs(g)]),
    (2, Exact, |g| cmd!["ZDIFF", g.counted(1..=3, input), scores(g)]),
    (1, Exact, |g| cmd!["ZDIFFSTORE", g.key(), g.counted(1..=3, input)]),
    (2, Exact, |g| cmd!["ZINTERCARD", g.counted(1..=3, input), g.maybe("LIMIT 0|LIMIT 2|LIMIT -1")]),
    (2, Exact, |g| cmd![g.one_of("SADD|SADD|SREM"), g.key_of("zset-input"), g.many(1..=5, Gen::member)]),
]};

fn conditions(g: &mut Gen) -> Command {
    g.many(0..=3, |g| g.maybe("NX|XX|GT|LT|CH|ch"))
}

fn scores(g: &mut Gen) -> Option<Command> {
    g.maybe("WITHSCORES")
}

fn limit(g: &mut Gen) -> Option<Command> {
    g.sometimes(|g| cmd!["LIMIT", g.int(-1..=4), g.int(-1..=6)])
}

fn score_range(g: &mut Gen) -> Command {
    g.many(2..=2, |g| g.pick(&["", "", "("]).to_owned() + &g.float())
}

fn lex_range(g: &mut Gen) -> Command {
    g.many(2..=2, |g| match g.pick(b"[[(((-+") {
        end @ (b'-' | b'+') => vec![end],
        bracket => [vec![bracket], g.member()].concat(),
    })
}

fn multi_pop(g: &mut Gen) -> Command {
    let keys = g.counted(1..=3, Gen::key);
    cmd![keys, g.one_of("MIN|MAX"), g.sometimes(|g| cmd!["COUNT", g.int(0..=4)])]
}

/// A key that has a member, so that a blocking pop returns at once.
fn filled_key(g: &mut Gen) -> &'static str {
    g.emit(Exact, cmd!["ZADD", "zset-queue", 1, "job"]);
    "zset-queue"
}

fn input(g: &mut Gen) -> String {
    if g.chance(20) { g.key_of("zset-input") } else { g.key() }
}

fn weighted_inputs(g: &mut Gen) -> Command {
    let count = g.rng.usize(1..=3);
    cmd![
        g.counted(count..=count, input),
        g.sometimes(|g| cmd!["WEIGHTS", g.many(count..=count, Gen::float)]),
        g.maybe("AGGREGATE SUM|AGGREGATE MIN|AGGREGATE MAX|AGGREGATE COUNT"),
    ]
}
