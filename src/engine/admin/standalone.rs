//! What a server with no cluster and no modules answers when asked about them.

use crate::commands::{Args, Error, Flags, Result};
use crate::engine::{ANYTIME, ClientId, Command, Engine, command};

/// A syntax that fits a subcommand's arity.
const fn any_arguments(arity: i32) -> &'static str {
    match arity {
        3 => "argument",
        4 => "argument argument",
        -2 => "[argument [argument ...]]",
        -3 => "argument [argument ...]",
        -4 => "argument argument [argument ...]",
        _ => "",
    }
}

const fn refused(name: &'static str, arity: i32, flags: Flags) -> Command {
    let refuse = |_: &mut Engine, _, _: Args| {
        Err(Error::new("ERR This instance has cluster support disabled"))
    };

    command(name, arity, flags, refuse)
        .doc(any_arguments(arity), "Refused: there is no cluster mode.")
}

const CHANGES: Flags = Flags::ADMIN.union(Flags::STALE);
const INSPECTS: Flags = Flags::ADMIN.union(ANYTIME);

/// Clients find out that a server is alone by this refusal, and ACL rules name the subcommands.
pub const CLUSTER: &[Command] = &[
    refused("cluster|addslots", -3, CHANGES),
    refused("cluster|addslotsrange", -4, CHANGES),
    refused("cluster|bumpepoch", 2, CHANGES),
    refused("cluster|count-failure-reports", 3, INSPECTS),
    refused("cluster|countkeysinslot", 3, Flags::STALE),
    refused("cluster|delslots", -3, CHANGES),
    refused("cluster|delslotsrange", -4, CHANGES),
    refused("cluster|failover", -2, CHANGES),
    refused("cluster|flushslots", 2, CHANGES),
    refused("cluster|forget", 3, CHANGES),
    refused("cluster|getkeysinslot", 4, Flags::STALE),
    refused("cluster|info", 2, ANYTIME),
    refused("cluster|keyslot", 3, ANYTIME),
    refused("cluster|links", 2, ANYTIME),
    refused("cluster|meet", -4, CHANGES),
    refused("cluster|myid", 2, ANYTIME),
    refused("cluster|myshardid", 2, ANYTIME),
    refused("cluster|nodes", 2, ANYTIME),
    refused("cluster|replicas", 3, INSPECTS),
    refused("cluster|replicate", 3, CHANGES),
    refused("cluster|reset", -2, CHANGES.union(Flags::NOSCRIPT)),
    refused("cluster|saveconfig", 2, CHANGES),
    refused("cluster|set-config-epoch", 3, CHANGES),
    refused("cluster|setslot", -4, CHANGES),
    refused("cluster|shards", 2, ANYTIME),
    refused("cluster|slaves", 3, INSPECTS),
    refused("cluster|slots", 2, ANYTIME),
];

pub const CLUSTER_CONNECTION: &[Command] = &[
    refused("asking", 1, Flags::FAST),
    refused("readonly", 1, ANYTIME.union(Flags::FAST)),
    refused("readwrite", 1, ANYTIME.union(Flags::FAST)),
];

const MODULE: Flags = Flags::ADMIN.union(Flags::NOSCRIPT);

const fn no_module(name: &'static str, arity: i32) -> Command {
    let refuse = |_: &mut Engine, _, _: Args| Err(Error::new("ERR modules are not supported"));
    command(name, arity, MODULE, refuse)
        .doc(any_arguments(arity), "Refused: modules are not supported.")
}

pub const MODULES: &[Command] = &[
    command("module|list", 2, MODULE, list_modules).doc("", "Gives an empty list."),
    no_module("module|load", -3),
    no_module("module|loadex", -3),
    no_module("module|unload", 3),
];

fn list_modules(engine: &mut Engine, id: ClientId, _: Args) -> Result {
    engine.reply(id).array(0);
    Ok(())
}
