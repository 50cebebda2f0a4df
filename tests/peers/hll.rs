//! A sketch of very many elements, built in Tessera and in Redis.

use crate::support::{Launcher, Program, cmd};

#[test]
#[ignore = "needs Redis, and a release build to finish in seconds"]
fn a_hundred_million_elements_give_the_count_and_bytes_of_redis() {
    const PER_COMMAND: u64 = 10_000;
    const COMMANDS: u64 = 10_000;
    let servers = [Program::Tessera, Program::Redis].map(|program| Launcher::new(program).start());
    let mut clients = servers.each_ref().map(|server| server.client());

    // An element is a command's number and a place in it, so only the first half is rewritten.
    let mut request = Vec::new();
    let elements = (0..PER_COMMAND).map(|place| format!("####{place:04}"));
    elements.fold(cmd!["PFADD", "h"], |command, element| command.arg(element)).encode(&mut request);
    let blanks =
        Vec::from_iter((0..request.len()).filter(|at| request[*at..].starts_with(b"####")));

    for number in 0..COMMANDS {
        let digits = format!("{number:04}");
        blanks.iter().for_each(|at| request[*at..][..4].copy_from_slice(digits.as_bytes()));
        clients.iter_mut().for_each(|client| client.send_raw(&request));
        let [ours, theirs] = clients.each_mut().map(|client| client.read());
        assert_eq!(ours, theirs, "command {number}");
        if (number + 1).is_power_of_two() || number + 1 == COMMANDS {
            let [ours, theirs] = clients.each_mut().map(|c| c.pipeline(["PFCOUNT h", "GET h"]));
            assert!(ours == theirs, "command {number}: counts {} and {}", ours[0], theirs[0]);
        }
    }
    let count = clients[0].run("PFCOUNT h").int();
    assert!(count.abs_diff(100_000_000) < 2_500_000, "{count}");
}
