//! The libraries that scripts have, given random input in Tessera and in Redis.

use fastrand::Rng;

use crate::support::{Command, Launcher, Program, cmd};

/// Up to `most` of the pieces, which are separated by spaces, end to end.
fn some_of(rng: &mut Rng, pieces: &str, most: usize) -> String {
    let pieces: Vec<_> = pieces.split(' ').collect();
    (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

/// `body` gives a list of results or errors, which is packed so that no type is lost.
fn compare(body: &str, arguments: impl Fn(&mut Rng) -> Command) {
    let script = format!("local a, b, c = unpack(ARGV) return cmsgpack.pack({body})");
    let mut rng = Rng::with_seed(6);
    let commands: Vec<_> =
        (0..8_000).map(|_| cmd!["EVAL", &script, 0, arguments(&mut rng)]).collect();
    let [ours, theirs] = [Program::Tessera, Program::Redis].map(|program| {
        let server = Launcher::new(program).start();
        server.client().pipeline(&commands)
    });
    for ((command, ours), theirs) in commands.iter().zip(ours).zip(theirs) {
        assert!(!theirs.is_error() && ours == theirs, "{command}\n{ours}\n{theirs}");
    }
}

#[test]
#[ignore = "needs Redis"]
fn patterns_match_as_in_redis() {
    const ITEMS: &str = "a a b . . %a %d %W %z [ab] [^a] [a-c%d] [%]] * * + - - ? ( ) ( ) (.) (a*) () \
                         ^ $ %1 %b() %f[%w] % [ ] \0";
    compare(
        "{pcall(string.find, a, b, c)}, {pcall(string.match, a, b, c)}, \
         {pcall(string.gsub, a, b, '<%0%1>', c + 4)}, {pcall(string.gsub, a, b, {a = 1})}, \
         {pcall(string.gsub, a, b, function(...) return table.concat({...}, ',') end)}, \
         {pcall(function() local all = {} for x, y in a:gmatch(b) do all[#all + 1] = {x, y} end return all end)}",
        |rng| {
            cmd![some_of(rng, "a a a b b 1 ( ) ] - \0", 8), some_of(rng, ITEMS, 6), rng.i32(-4..5)]
        },
    );
}

#[test]
#[ignore = "needs Redis"]
fn json_is_read_and_written_as_in_redis() {
    const TOKENS: &str = r#"[ [ ] ] { } , , : "a": "b" "\n\/" "\u00e9" "\ud83d\ude00" "\u12" " \ 1 0 -2.5 1e3 . e - true null [1,2] {"k":[]}"#;
    compare(
        "{pcall(function() return cjson.encode(cjson.decode(a)) end)}, cjson.encode{tonumber(b)}",
        |rng| {
            cmd![
                some_of(rng, TOKENS, 5),
                format!("{}e{}", rng.i64(..) >> rng.u32(..64), rng.i32(-25..5))
            ]
        },
    );
}

#[test]
#[ignore = "needs Redis"]
fn structs_and_bits_are_those_of_redis() {
    const OPTIONS: &str = "< > ! !2 b B h H i I i3 I5 l f d x c2 s";
    compare(
        "struct.pack(a, b, c, b, c, b), {struct.unpack(a, struct.pack(a, b, c, b, c, b))}, \
         bit.bxor(b, c), bit.arshift(b, c), bit.rol(b, c), bit.tohex(b, c % 9), tonumber(b), b / 7",
        |rng| cmd![some_of(rng, OPTIONS, 5), 10 + (rng.u64(..) >> rng.u32(12..64)), -rng.i32(10..)],
    );
}

#[test]
#[ignore = "takes 1 GB of memory"]
fn a_script_cannot_store_what_no_snapshot_could_hold() {
    let server = Launcher::new(Program::Tessera).flags("--lua-memory-limit 4gb").start();
    let mut c = server.client();
    let script = "return redis.pcall('rpush', 'list', ('x'):rep(2^20):rep(513))";
    c.check(cmd!["EVAL", script, 0], "-ERR Lua redis lib command arguments must not exceed 512 MB");
    c.check("EXISTS list", "0");
}
