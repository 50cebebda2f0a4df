//! The sweep's recipes: every data command has one, and each works and keeps its data steady.

#[allow(dead_code, reason = "the benchmark uses more of it")]
#[path = "../../benches/peers/sweep/recipes.rs"]
mod recipes;
#[path = "../../benches/peers/sweep/template.rs"]
mod template;

use crate::support::{Client, Server, cmd};
use recipes::{REHEARSALS, Recipe};
use template::{Draw, SCRATCH_KEYS, Size};

const SIZES: [Size; 2] = [
    Size { name: "small", keys: 2, elements: 12, text_bytes: 24, line_bytes: 24 },
    Size { name: "large", keys: 2, elements: 60, text_bytes: 2000, line_bytes: 60 },
];

#[test]
fn every_data_command_has_a_recipe() {
    let server = Server::start();
    let mut left = recipes::data_commands(&mut server.client());
    assert!(["get", "xgroup|create", "bf.add"].iter().all(|name| left.contains(&name.to_string())));
    for section in recipes::sections() {
        let timed = section.recipes.iter().flat_map(Recipe::commands);
        timed.chain(section.excused).for_each(|name| left.retain(|command| command != name));
    }
    assert!(left.is_empty(), "benches/peers/sweep/recipes.txt lacks {left:?}");
}

/// The elements or bytes in all of a section's own keys.
fn weight(client: &mut Client) -> i64 {
    let lengths = client.ok("KEYS key:*").texts().into_iter().map(|key| {
        let length = match client.ok(cmd!["TYPE", &key]).text().as_str() {
            "string" => "STRLEN",
            "list" => "LLEN",
            "hash" => "HLEN",
            "set" => "SCARD",
            "zset" => "ZCARD",
            "stream" => "XLEN",
            _ => "BF.CARD",
        };
        client.ok(cmd![length, key]).int()
    });
    lengths.sum()
}

#[test]
fn every_recipe_works_and_keeps_its_data_steady() {
    let server = Server::start();
    let (mut client, mut faults, mut ids) = (server.client(), Vec::new(), Vec::new());
    for section in recipes::sections() {
        for size in section.sizes(SIZES) {
            let mut draw = Draw::new(size);
            section.fill(&mut draw, |template, draw| {
                let mut bytes = Vec::new();
                let count = template.write(draw, &mut bytes);
                client.send_raw(&bytes);
                assert!((0..count).all(|_| !client.read().is_error()), "{}", template.text);
            });
            recipes::take_dump(&mut client, &mut draw);
            for recipe in &section.recipes {
                let (id, before) = (recipe.id(size), weight(&mut client));
                let outcome = recipe.rehearse(&mut client, &mut draw);
                faults.extend(outcome.err().map(|fault| format!("{id}: {fault}")));
                // A string may get a little longer once, which is less than a byte an operation.
                let drift = (weight(&mut client) - before).unsigned_abs() as usize;
                let keys = client.ok("DBSIZE").int() as usize;
                if drift >= REHEARSALS || keys > size.keys + SCRATCH_KEYS {
                    faults.push(format!("{id} drifts by {drift}, and leaves {keys} keys"));
                }
                assert!(!ids.contains(&id), "{id} has two recipes");
                ids.push(id);
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
