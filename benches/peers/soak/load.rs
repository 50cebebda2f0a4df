//! What the soak's clients do. Nothing here fails when a key has been evicted, and each value
//! has a bounded size, so whatever keeps growing is a leak.

use std::net::Shutdown;

use fastrand::Rng;

use crate::support::{Command, Server, cmd};
use crate::workloads::geo::place;
use crate::workloads::{MILLION, any, text};

/// No deadline is further off than this.
pub const LONGEST_LIFE_MS: u64 = 1500;

const COLLECTIONS: usize = 2000;

const SCRIPT: &str = "redis.call('SADD', KEYS[1], ARGV[1]) return redis.call('SPOP', KEYS[1])";

pub fn operation(r: &mut Rng) -> Vec<Command> {
    // A few keys of each kind are hot, and so grow large and outlive eviction.
    let is_hot = r.u8(..4) == 0;
    let (keys, members) = if is_hot { (2, 5000) } else { (COLLECTIONS, 50) };
    let (number, member) = (r.usize(..keys) + 2 * usize::from(!is_hot), any(r, "m", members));
    let key = |kind: &str| format!("{kind}:{number}");
    let (life_ms, len) = (r.u64(1..=LONGEST_LIFE_MS), 1 << r.u8(..11));
    let value = text(r, len);
    match r.u8(..20) {
        0..3 => vec![cmd!["SET", any(r, "key:", MILLION), value]],
        3 => vec![cmd!["SET", any(r, "brief:", MILLION), value, "PX", life_ms]],
        4 => vec![cmd!["GET", any(r, "key:", MILLION)], cmd!["DEL", any(r, "key:", MILLION)]],
        5 => vec![cmd!["SETBIT", key("thin"), r.usize(..members) * 4001, r.u8(..2)]],
        6 => vec![cmd![
            "BITFIELD",
            key("dense"),
            "INCRBY",
            "u16",
            64 * r.usize(..members),
            r.u16(..)
        ]],
        7 => vec![cmd!["BITOP", "XOR", key("mixed"), key("thin"), key("dense")]],
        8 => vec![cmd!["PFADD", key("sketch"), member], cmd!["PFCOUNT", key("sketch")]],
        9 => vec![
            cmd!["GEOADD", key("places"), place(r), &member],
            cmd!["GEOSEARCH", key("places"), "FROMLONLAT", place(r), "BYRADIUS", 1, "km"],
        ],
        10 => vec![cmd!["ZINCRBY", key("board"), r.f64(), member]],
        11 => vec![cmd!["HSET", key("hash"), member, &value[..len.min(100)]]],
        12 => vec![cmd!["HPEXPIRE", key("hash"), life_ms, "FIELDS", 1, member]],
        13 => vec![cmd!["LPUSH", key("list"), member], cmd!["LTRIM", key("list"), 0, members]],
        14 => {
            vec![cmd!["SADD", key("set"), member], cmd!["SREM", key("set"), any(r, "m", members)]]
        }
        15 => vec![cmd!["XADD", key("stream"), "MAXLEN", "~", members, "*", "user", member]],
        16 => vec![cmd!["BF.ADD", key("filter"), member]],
        17 => vec![
            cmd!["MULTI"],
            cmd!["INCR", key("count")],
            cmd!["PEXPIRE", key("count"), life_ms],
            cmd!["EXEC"],
        ],
        18 => vec![cmd!["EVAL", SCRIPT, 1, key("set"), member]],
        _ => vec![cmd!["PUBLISH", "news", value]],
    }
}

/// Clients that leave without a word: in a command, in a transaction, waiting, listening, and with
/// replies unread.
pub fn vanish(server: &Server, rng: &mut Rng) {
    let long_value = [&b"*3\r\n$3\r\nSET\r\n$4\r\nhalf\r\n$900000\r\n"[..], &text(rng, 200_000)];
    let openings = [
        long_value.concat()[..rng.usize(1..200_000)].to_vec(),
        b"*2\r\n$4\r\nINCR\r\n$7\r\nha".to_vec(),
        b"WATCH count:0\r\nMULTI\r\nINCR count:0\r\n".to_vec(),
        format!("BLPOP {} 0\r\n", any(rng, "never:", MILLION)).into(),
        format!("SUBSCRIBE news {}\r\n", any(rng, "channel:", MILLION)).into(),
        b"HELLO 3\r\nCLIENT TRACKING ON\r\nGET dense:0\r\n".to_vec(),
        b"GET dense:0\r\n".repeat(100),
    ];
    for opening in openings {
        let mut client = server.client();
        client.send_raw(&opening);
        if rng.bool() {
            // The server may have closed its end already.
            _ = client.socket().shutdown(Shutdown::Write);
        }
    }
}
