//! Scripts and functions: the sandbox, the limits, long runs, and what reaches the log.
//! Their replies are pinned by the `script-` cases.

use std::fs;

use crate::support::{Client, Command, Reply, Server, cmd, wait_until};

fn eval(c: &mut Client, script: &str) -> Reply {
    c.run(cmd!["EVAL", script, 0])
}

#[track_caller]
fn fails(c: &mut Client, script: &str, expected: &str) {
    let reply = eval(c, script);
    assert!(reply.is_error() && reply.to_string().contains(expected), "{script} gave {reply}");
}

fn library(name: &str, body: &str) -> String {
    format!("#!lua name={name}\nredis.register_function('{name}', function() {body} end)")
}

fn wait_until_busy(c: &mut Client) {
    wait_until("a script is busy", || c.run("PING").to_string().contains("BUSY"));
}

/// The names of the commands in the log.
fn logged(server: &Server) -> String {
    let files = fs::read_dir(server.dir().join("appendonlydir")).unwrap();
    let mut paths = files.map(|file| file.unwrap().path());
    let log = fs::read(paths.find(|path| path.to_string_lossy().ends_with(".incr.aof")).unwrap());
    let log = log.unwrap();
    let mut rest = &log[..];
    let commands = std::iter::from_fn(|| Reply::read(&mut rest).ok());
    commands.map(|command| command.items()[0].text().to_uppercase()).collect::<Vec<_>>().join(" ")
}

#[test]
fn scripts_reach_no_file_process_or_bytecode() {
    let server = Server::start();
    let mut c = server.client();
    let hidden = "io debug package require module dofile loadfile print getfenv setfenv newproxy";
    for name in hidden.split(' ') {
        fails(&mut c, &format!("return {name}"), "nonexistent global variable");
    }
    let members = "local all = {} for name in pairs(os) do all[#all + 1] = name end return all";
    assert_eq!(eval(&mut c, members).texts(), ["clock"]);
    for loader in ["loadstring(code)", "load(function() local c = code code = nil return c end)"] {
        let script = format!("local code = string.dump(function() end) assert({loader})");
        fails(&mut c, &script, "binary chunks are not allowed");
    }
    fails(&mut c, "\x1bLua", "binary chunks are not allowed");
    fails(&mut c, "loadstring('return io')()", "nonexistent global variable");
}

#[test]
fn no_table_that_a_script_can_reach_takes_a_write() {
    let script = r"
        local seen, count = {[KEYS] = true, [ARGV] = true}, 0
        local function visit(t)
            if type(t) ~= 'table' or seen[t] then return end
            seen[t], count = true, count + 1
            assert(not pcall(function() t.x = 1 end) and not pcall(rawset, t, 'x', 1))
            assert(not pcall(table.insert, t, 1) and not pcall(setmetatable, t, nil))
            visit(getmetatable(t))
            for k, v in pairs(t) do
                assert(not pcall(function() t[k] = nil end) and rawget(t, k) == v)
                visit(v)
            end
            local _, copy = pairs(t)
            copy.x = 1
            assert(rawget(t, 'x') == nil)
        end
        visit(_G)
        visit(getmetatable(''))
        cjson.decode_array_with_array_mt(true)
        visit(getmetatable(cjson.decode('[]')))
        return count";
    let server = Server::start();
    assert_eq!(eval(&mut server.client(), script).to_string(), "13");
}

#[test]
fn a_script_leaves_no_setting_behind() {
    let server = Server::start();
    let mut c = server.client();
    let changes = "cjson.encode_number_precision(1) collectgarbage('setpause', 9999) \
                   redis.setresp(3) redis.call('select', 2) redis.call('set', 'k', 1) KEYS.x = 1";
    assert!(eval(&mut c, changes).is_nil());
    let reads =
        "return cjson.encode{25, collectgarbage('setpause', 200), redis.call('get', 'k'), KEYS}";
    assert_eq!(eval(&mut c, reads).text(), "[25,200,false,{}]");
}

#[test]
fn endless_recursion_gets_an_error() {
    let server = Server::start();
    let mut c = server.client();
    for (script, expected) in [
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local function f() assert(pcall(f)) end f()", "stack overflow"),
        ("local function f() ('x'):gsub('.', f) end f()", "stack overflow"),
        ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
        ("return setmetatable({}, {__index = function(t) return t.x end}).x", "stack overflow"),
        ("local function f() f() end error(select(2, xpcall(f, f)))", "error in error handling"),
        ("assert(loadstring(('('):rep(1e5)))", "too many syntax levels"),
        ("cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e6))", "too many nested"),
        ("cjson.encode_max_depth(1e9) local t = {} t.t = t cjson.encode(t)", "excessive nesting"),
        ("cjson.encode_max_depth(1e9) local t = {} t[1] = t cjson.encode(t)", "excessive nesting"),
        ("cmsgpack.unpack(('\\145'):rep(1e6))", "stack overflow"),
        ("('a'):rep(3e5):find(('.?'):rep(3e5))", "pattern too complex"),
        ("unpack({}, -2^31, 2^31 - 1)", "too many results"),
    ] {
        fails(&mut c, script, expected);
    }
    c.send(cmd!["EVAL", "local t = {} t[1] = t return t", 0]);
    let cut_short = ["*1\r\n".repeat(1000), "-ERR reached lua stack limit\r\n".into()].concat();
    assert_eq!(c.read_raw(cut_short.len()), cut_short.as_bytes());
}

#[test]
fn json_nests_as_deep_as_its_settings_say() {
    let server = Server::start();
    let mut c = server.client();
    let raised = "cjson.encode_max_depth(2000) cjson.decode_max_depth(2000)";
    for (open, close) in [("[", "]"), ("{\"k\":", "}")] {
        let text =
            |depth| format!("local s = ('{open}'):rep({depth}) .. 1 .. ('{close}'):rep({depth})");
        let same = format!("{raised} {} return cjson.encode(cjson.decode(s)) == s", text(2000));
        assert_eq!(eval(&mut c, &same).to_string(), "1");
        fails(
            &mut c,
            &format!("{raised} {} cjson.encode{{cjson.decode(s)}}", text(2000)),
            "(2001)",
        );
        fails(&mut c, &format!("{raised} {} cjson.decode(s)", text(2001)), "(2001)");
        fails(&mut c, &format!("{} cjson.decode(s)", text(1001)), "(1001)");
    }
}

#[test]
fn endless_allocation_gets_an_error_and_its_memory_comes_back() {
    const WIDE: &str = "local t = ('x'):rep(1e3) for i = 1, 14 do t = {t, t, t, t} end";
    let server = Server::with("--lua-memory-limit 2mb");
    let mut c = server.client();
    c.ok("SETRANGE big 3000000 x");
    for script in [
        "local t = {} while true do t = {t} end",
        "local s = 'x' while true do s = s .. s end",
        "return ('x'):rep(2^40)",
        "local t while true do t = {t, coroutine.create(function() end)} end",
        "cjson.decode('[' .. ('[],'):rep(1e5) .. '0]')",
        "cjson.encode_sparse_array(false, 0) cjson.encode{[2^30] = 1}",
        "('x'):rep(1e4):gsub('.', ('%0'):rep(1e4))",
        "load(function() return ('x'):rep(1e3) end)",
        "redis.call('get', 'big')",
        "cjson.encode(('\\1'):rep(5e5))",
        // These allocate nothing but what a library function makes for them.
        "local t for i = 1, 1e5 do local n = redis.status_reply('') n.ok = t t = n end",
        "local t for i = 1, 1e4 do local n = cjson.new() n.null = t t = n end",
        "collectgarbage('stop') for i = 1, 1e5 do pcall(string.gmatch, '', '') end",
        &format!("{WIDE} cjson.encode(t)"),
        &format!("{WIDE} cmsgpack.pack(t)"),
    ] {
        fails(&mut c, script, "not enough memory");
        assert_eq!(eval(&mut c, "return gcinfo() < 1200").to_string(), "1", "after {script}");
    }
    fails(&mut c, &format!("{WIDE} return t"), "larger than lua-memory-limit");
    // A coroutine's stack has to grow for its arguments when no memory is left.
    let resumes = "local big, t = {}, nil for i = 1, 5000 do big[i] = i end \
                   local co, f = coroutine.create(function() end), coroutine.wrap(function() end) \
                   local function fill() while true do t = {t} end end \
                   local function both(...) pcall(fill) coroutine.resume(co, ...) pcall(f, ...) end \
                   pcall(both, unpack(big)) return 1";
    assert_eq!(eval(&mut c, resumes).to_string(), "1");
}

#[test]
fn what_a_script_piles_up_outside_the_interpreter_is_limited_too() {
    const LARGE: &str = "local s = ('x'):rep(1e5)";
    let mut server = Server::with("--lua-memory-limit 2mb --appendonly yes");
    let mut c = server.client();
    let writes = format!("{LARGE} for i = 1, 99 do redis.call('set', 'k', i .. s) end");
    fails(&mut c, &writes, "writes are larger than lua-memory-limit");
    c.check("GETRANGE k 0 2", "'21x'");

    let registers = "for i = 1, 99 do redis.register_function{function_name = 'f' .. i, \
                     description = s, callback = function() end} end";
    let reply = c.run(cmd!["FUNCTION", "LOAD", format!("#!lua name=x\n{LARGE} {registers}")]);
    assert!(reply.to_string().contains("not enough memory"), "{reply}");

    eval(&mut c, &format!("{LARGE} redis.log(redis.LOG_WARNING, s, s, s)"));
    let log = server.log();
    assert_eq!(log.lines().find_map(|line| line.split_once("script: ")).unwrap().1.len(), 65_536);
    server.restart();
    server.client().check("GETRANGE k 0 2", "'21x'");
}

#[test]
fn the_cache_keeps_loaded_scripts_and_the_latest_others() {
    let server = Server::with("--lua-memory-limit 2mb");
    let mut c = server.client();
    let [loaded, used] = ["return 'loaded'", "return 'used'"].map(|script| {
        eval(&mut c, script);
        c.ok(cmd!["EVAL", "return redis.sha1hex(ARGV[1])", 0, script]).text()
    });
    c.ok(cmd!["SCRIPT", "LOAD", "return 'loaded'"]);
    for round in 0..6 {
        c.pipeline((0..100).map(|n| cmd!["EVAL", format!("return {round}{n}"), 0]));
        c.check(cmd!["EVALSHA", &used, 0], "'used'");
    }
    assert_eq!([c.info("number_of_cached_scripts"), c.info("evicted_scripts")], ["501", "102"]);
    let oldest = c.ok(cmd!["EVAL", "return redis.sha1hex('return 00')", 0]).text();
    assert!(c.run(cmd!["EVALSHA", oldest, 0]).to_string().contains("NOSCRIPT"));

    let large = |n| cmd!["SCRIPT", "LOAD", format!("return '{n}{}'", "x".repeat(100_000))];
    let replies = c.pipeline((0..10).map(large));
    assert!(replies[9].to_string().contains("the script cache is full"), "{}", replies[9]);
    c.check(cmd!["EVALSHA", &loaded, 0], "'loaded'");
    c.ok("SCRIPT FLUSH");
    c.ok(large(0));
}

#[test]
fn a_long_script_makes_others_busy_and_yields_to_a_kill() {
    let server = Server::with("--busy-reply-threshold 5");
    let (mut runner, mut c) = (server.client(), server.client());
    for script in [
        "while true do end",
        "while true do redis.pcall('ping') end",
        "local function f() while true do pcall(f) end end f()",
        "local function f() while true do xpcall(f, f) end end f()",
        "local function f() while true do end end xpcall(f, f)",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "local function f(n) for i = 1, n do pcall(coroutine.wrap(f), n - 1) end end f(20)",
        "table.sort({1, 2}, function() while true do end end)",
        "('a'):rep(60):find(('a*'):rep(60) .. 'b')",
    ] {
        runner.send(cmd!["EVAL", script, 0]);
        wait_until_busy(&mut c);
        for refused in ["GET k", "FUNCTION KILL", "SHUTDOWN", "SCRIPT FLUSH"] {
            assert!(c.run(refused).to_string().contains("BUSY"), "{refused}");
        }
        c.ok("SCRIPT KILL");
        let reply = runner.read().to_string();
        assert!(reply.contains("Script killed by user"), "{script} gave {reply}");
        assert_eq!(eval(&mut c, "return #('x'):rep(1e3)").to_string(), "1000");
    }
}

#[test]
fn a_long_function_is_described_and_killed() {
    let server = Server::with("--busy-reply-threshold 5");
    let (mut runner, mut c) = (server.client(), server.client());
    c.ok(cmd!["FUNCTION", "LOAD", library("spin", "while true do end")]);
    runner.send("FCALL SPIN 1 k");
    wait_until_busy(&mut c);
    let stats = c.ok("FUNCTION STATS");
    assert_eq!(stats.field("running_script").field("name").text(), "spin");
    assert_eq!(stats.field("running_script").field("command").texts(), ["FCALL", "SPIN", "1", "k"]);
    c.ok("FUNCTION KILL");
    assert!(runner.read().to_string().contains("killed by user with FUNCTION KILL"));
    let endless = c.run(cmd!["FUNCTION", "LOAD", "#!lua name=x\nwhile true do end"]);
    assert!(endless.to_string().contains("FUNCTION LOAD timeout"));
}

#[test]
fn a_script_that_has_written_ends_only_with_the_server_and_leaves_no_trace() {
    let mut server = Server::with("--busy-reply-threshold 5 --appendonly yes");
    let (mut runner, mut c) = (server.client(), server.client());
    c.ok("SET before 1");
    runner.pipeline([
        "MULTI",
        "SET a 1",
        "EVAL \"redis.call('set','b',1) while 1 do end\" 0",
        "SET c 1",
    ]);
    runner.send("EXEC");
    wait_until_busy(&mut c);
    assert!(c.run("SCRIPT KILL").to_string().contains("UNKILLABLE"));
    c.send("SHUTDOWN NOSAVE");
    assert!(runner.try_read().is_err(), "no reply may vouch for a write that is lost");
    assert!(server.wait_for_exit().success());
    server.restart();
    assert_eq!(server.client().ok("KEYS *").texts(), ["before"]);
}

#[test]
fn time_stands_still_and_waiters_see_only_the_end() {
    let server = Server::with("--busy-reply-threshold 1");
    let (mut c, mut waiter) = (server.client(), server.client());
    waiter.send("BLPOP jobs 0");
    c.wait_for_blocked(1);
    let script = "redis.call('set', 'k', 1, 'px', 1) redis.call('lpush', 'jobs', 'first') \
                  local time, start = redis.call('time')[2], os.clock() \
                  while os.clock() < start + 0.02 do end \
                  return {redis.call('pttl', 'k'), redis.call('time')[2] == time, redis.call('lpush', 'jobs', 'last')}";
    assert_eq!(eval(&mut c, script).items().iter().map(Reply::int).collect::<Vec<_>>(), [1, 1, 2]);
    assert_eq!(waiter.read().texts(), ["jobs", "last"]);
    c.check("EXISTS k", "0");
}

#[test]
fn a_watch_from_outside_takes_no_key_from_a_busy_script() {
    let server = Server::with("--busy-reply-threshold 5");
    let (mut runner, mut c) = (server.client(), server.client());
    // The script starts at the same instant as the SET, and is busy only after the deadline.
    let script = "while redis.call('exists', 'k') == 1 do end return 'gone'";
    runner.pipeline([cmd!["MULTI"], cmd!["SET", "k", 1, "PX", 1], cmd!["EVAL", script, 0]]);
    runner.send("EXEC");
    wait_until_busy(&mut c);
    c.ok("WATCH k");
    assert!(runner.is_silent());
    c.ok("SCRIPT KILL");
    assert!(runner.read().items()[1].to_string().contains("killed by user"));
    c.check("EXISTS k", "0");
}

#[test]
fn a_busy_script_outlasts_its_client_and_a_signal_waits_for_it() {
    let mut server = Server::with("--busy-reply-threshold 5");
    let (mut runner, mut c) = (server.client(), server.client());
    runner.send(cmd!["EVAL", "while true do redis.call('ping') end", 0]);
    wait_until_busy(&mut c);
    drop(runner);
    server.signal("TERM");
    wait_until("the signal is seen", || server.log().contains("received a signal"));
    assert!(server.client().run("CONFIG SET lua-memory-limit 1mb").to_string().contains("BUSY"));
    c.ok("SCRIPT KILL");
    assert!(server.wait_for_exit().success());
}

#[test]
fn the_log_gets_a_scripts_effects_as_one_unit() {
    let mut server = Server::with("--appendonly yes");
    let mut c = server.client();
    for script in [
        "return redis.call('get', 'k')",
        "redis.call('sadd', 's', 1, 2, 3) redis.call('spop', 's') redis.call('expire', 's', 100)",
        "redis.call('set', 'k', math.random()) error('after a write')",
        "redis.set_repl(redis.REPL_NONE) redis.call('set', 'scratch', 1) redis.call('del', 'scratch')",
        "redis.call('incr', 'n')",
    ] {
        eval(&mut c, script);
    }
    assert_eq!(logged(&server), "MULTI SELECT SADD SREM PEXPIREAT EXEC SET INCR");
    fails(&mut c, "redis.set_repl(redis.REPL_AOF)", "REPL_ALL or REPL_NONE");
    let digest = c.ok("DEBUG DIGEST");
    server.restart();
    assert_eq!(server.client().ok("DEBUG DIGEST"), digest);
}

#[test]
fn libraries_outlast_a_restart_and_travel_by_dump() {
    for flags in ["--appendonly yes", "--appendonly no"] {
        let mut server = Server::with(flags);
        let mut c = server.client();
        for name in ["a", "b", "gone"] {
            c.ok(cmd!["FUNCTION", "LOAD", library(name, &format!("return '{name}'"))]);
        }
        c.ok("FUNCTION DELETE gone");
        let (list, dump) = (c.ok("FUNCTION LIST WITHCODE"), c.ok("FUNCTION DUMP"));
        c.ok("FUNCTION DELETE a");
        assert!(c.run(cmd!["FUNCTION", "RESTORE", dump.bytes()]).is_error());
        assert!(c.run("FCALL a 0").is_error(), "a refused restore adds nothing");
        c.ok(cmd!["FUNCTION", "RESTORE", dump.bytes(), "REPLACE"]);
        if flags.ends_with("no") {
            c.ok("SAVE");
        }
        server.restart();
        assert_eq!(server.client().ok("FUNCTION LIST WITHCODE"), list);
        server.client().check("FCALL b 0", "'b'");
    }
}

#[test]
fn every_command_answers_a_script_at_once() {
    let server = Server::with("--appendonly yes");
    let mut c = server.client();
    for name in c.ok("COMMAND LIST").texts() {
        let calls = (0..6).flat_map(|count| ["0", "1"].map(|word| (count, word)));
        c.pipeline(calls.map(|(count, word)| {
            let words: Command = name.split('|').chain([word].repeat(count)).collect();
            let script = "redis.setresp(#ARGV % 2 + 2) redis.pcall(unpack(ARGV)) return 1";
            cmd!["EVAL", script, 0, words]
        }))
        .iter()
        .for_each(|reply| assert_eq!(reply.to_string(), "1", "{name}"));
    }
}

#[test]
fn a_script_has_its_callers_rights() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("ACL SETUSER app on nopass +@scripting +get ~app:*");
    c.ok("AUTH app any");
    assert!(eval(&mut c, "return redis.call('get', 'app:1')").is_nil());
    for command in ["'get', 'other'", "'set', 'app:1', 1"] {
        fails(&mut c, &format!("redis.call({command})"), "ACL failure in script");
        assert!(eval(&mut c, &format!("return redis.acl_check_cmd({command})")).is_nil());
    }
}

#[test]
fn a_script_logs_one_line() {
    let server = Server::start();
    eval(
        &mut server.client(),
        r"redis.log(redis.LOG_WARNING, 'two\nlines', 7) redis.log(0, 'hidden')",
    );
    assert!(server.log().contains(r"script: two\nlines 7") && !server.log().contains("hidden"));
}

#[test]
fn a_pattern_of_library_names_has_the_limit_of_any_glob() {
    let pattern = format!("*{}", "a".repeat(4097));
    Server::start().client().check(
        cmd!["FUNCTION", "LIST", "LIBRARYNAME", pattern],
        "-ERR pattern has more than 4096 bytes in a row after a '*'",
    );
}
