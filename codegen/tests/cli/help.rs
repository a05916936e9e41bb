//! `--help`, colour and pipes.

use std::io;

use crate::support::{assert_has, codegen, run};

#[test]
fn every_help_has_an_example() {
    for command in [
        None,
        Some("bindings"),
        Some("inspect"),
        Some("check"),
        Some("convert"),
    ] {
        let help = run(&mut codegen(command.into_iter().chain(["--help"]))).success();
        assert_has(&help.stdout, &["Examples:\n"]);
        insta::assert_snapshot!(command.unwrap_or("scaffold"), help.stdout);
    }
}

#[test]
fn no_arguments_show_the_usage_and_fail() {
    run(&mut codegen([""; 0])).failure(&["Usage:", "Examples:"]);
}

#[test]
fn errors_have_colour_only_where_it_is_welcome() {
    let has_colour = |variables: &[&str]| {
        let variables = variables.iter().map(|name| (name, "1"));
        let ran = run(codegen(["inspect", "absent"]).envs(variables));
        ran.failure(&["absent"]).stderr.contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&["CLICOLOR_FORCE"]));
    assert!(!has_colour(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_closed_pipe_is_quiet() {
    for command in ["bindings", "inspect", "check"] {
        let (_, writer) = io::pipe().unwrap();
        let ran = run(codegen([command, "models/deepmet"]).stdout(writer));
        assert_eq!(ran.success().stderr, "");
    }
}

#[test]
fn a_closed_pipe_does_not_hide_a_failed_check() {
    let (_, writer) = io::pipe().unwrap();
    run(codegen(["check", "models", "absent"]).stdout(writer)).failure(&["1 of 4 models"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let ran = run(codegen(["bindings", "models/deepmet"]).stdout(full));
    ran.failure(&["cannot write to standard output"]);
}
