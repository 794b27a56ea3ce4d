//! `meshverdict serve`, with the printed lines run in a shell as they stand.

use std::os::unix::fs::PermissionsExt;

use rstest::rstest;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cases::{SMALL, list, many_denials};
use crate::support::running::Running;
use crate::support::{Sandbox, repo};

fn next(server: &Running) -> Value {
    serde_json::from_str(&server.line()).unwrap()
}

fn shell(sandbox: &Sandbox, line: &str) -> String {
    String::from_utf8_lossy(&sandbox.shell(line).stdout).into_owned()
}

/// The commands that `serve` prints for [`SMALL`]: curl and openssl for `/admin`, then curl for `/`.
fn serve_small(sandbox: &Sandbox, flags: &str) -> (Running, Vec<String>) {
    sandbox.write("small.case.yaml", SMALL);
    let server = Running::start(&mut sandbox.command(&format!("serve small.case.yaml {flags}")));
    let greeting = server.lines_until("Ready.");
    let commands = greeting.lines().filter(|line| line.contains("127.0.0.1")).map(String::from);
    (server, commands.collect())
}

#[rstest]
#[case::http("order/deny-then-allow")]
#[case::tcp("tcp/deny-cuts-tcp")]
#[case::certificates("mtls/permissive-still-checks-certificates")]
#[case::tokens("jwt/token-locations")]
#[case::grpc("paths/wildcards-and-grpc")]
#[case::odd_paths("paths/normalization-base")]
#[case::odd_methods("methods/odd-methods")]
#[case::authorizer("custom/allow-deny-down")]
#[case::dry_run("dry-run/dry-run-deny")]
#[case::secure_naming("callers/who-checks-the-server")]
#[case::gateway_tls("gateways/mutual-server")]
#[case::passthrough("egress/passthrough-sni")]
#[case::double_encryption("egress/double-encryption")]
fn each_printed_line_gets_the_answer_that_run_observes(#[case] name: &str) {
    let (sandbox, case) = (Sandbox::new(), repo(&format!("cases/{name}.case.yaml")));
    let case = shlex::try_quote(&case).unwrap();
    let report = sandbox.run(&format!("run {case} --format json")).exits(0).json();
    let probes = list(&report["runs"][0]["cases"][0]["probes"]);
    let server = Running::start(&mut sandbox.command(&format!("serve {case} --format json")));
    let ready = next(&server);

    for probe in probes {
        let (observed, mut tried) = (&probe["observed"], 0);
        for example in
            list(&ready["commands"]).iter().filter(|example| example["id"] == probe["id"])
        {
            let line = example["command"].as_str().unwrap();
            let reply = shell(&sandbox, line);
            let event = next(&server);
            for field in ["verdict", "policy", "rule", "dryRun", "audit", "authorizerCalled", "at"]
            {
                assert_eq!(event["observed"][field], observed[field], "{field} of {line}\n{event}");
            }
            let answered = reply.contains("x-meshverdict-application");
            assert_eq!(answered, observed["verdict"] == "allow", "{line}\n{reply}");
            if observed["verdict"] != "refused" && observed["status"].is_number() {
                assert_eq!(event["observed"]["status"], observed["status"], "{line}");
                assert!(reply.contains(&format!(" {} ", observed["status"])), "{line}\n{reply}");
            }
            tried += 1;
        }
        assert!(tried > 0, "no line for {}", probe["id"]);
    }
}

#[test]
fn a_request_prints_its_verdict_its_rule_and_its_counters() {
    let sandbox = Sandbox::new();
    let (server, commands) = serve_small(&sandbox, "--out \"it's: $here\"");
    let callers = ["default/cli", "cluster.local/ns/default/sa/cli"];
    for ((command, tool), caller) in commands.iter().zip(["curl", "openssl"]).zip(callers) {
        assert!(command.contains(tool), "{command}");
        // From another folder, as in another terminal.
        assert!(shell(&Sandbox::new(), command).ends_with("RBAC: access denied"), "{command}");
        let printed = server.lines_until("counter");
        assert!(printed.contains(&format!("deny  {caller} -> web:8080 GET /admin\n")), "{printed}");
        assert!(printed.contains("default/deny-admin rule 0  (small.case.yaml:12)\n"), "{printed}");
        assert!(printed.ends_with("web http.inbound_0.0.0.0_8080;.rbac.denied +1\n"), "{printed}");
    }
    server.signal(Signal::INT);
    server.finish().exits(130);
}

#[test]
fn made_up_requests_on_one_connection_are_told_apart() {
    let sandbox = Sandbox::with("small.case.yaml", SMALL);
    let server = Running::start(&mut sandbox.command("serve small.case.yaml --format json"));
    let port = &next(&server)["commands"][0]["port"];
    shell(&sandbox, &format!("curl --noproxy '*' -X PUT 'http://127.0.0.1:{port}/{{a,admin,b}}'"));

    let mut rises = 0;
    for (path, verdict) in [("/a", "allow"), ("/admin", "deny"), ("/b", "allow")] {
        let event = next(&server);
        let request = json!({"from": "default/cli", "to": "web:8080", "via": null, "method": "PUT", "path": path});
        assert_eq!((&event["request"], &event["observed"]["verdict"]), (&request, &verdict.into()));
        rises +=
            list(&event["stats"]).iter().map(|stat| stat["change"].as_u64().unwrap()).sum::<u64>();
    }
    assert_eq!(rises, 3);

    drop(std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap());
    let silent = next(&server);
    assert!(silent["observed"].is_null() && silent["error"].is_object(), "{silent}");
}

#[test]
fn its_files_are_private_and_it_replaces_no_others() {
    let sandbox = Sandbox::with("theirs/key.pem", "precious");
    let first = serve_small(&sandbox, "");
    let key = sandbox.read("certs/key.pem");
    for name in ["key.pem", "mesh-ca.pem", "default.cli.pem", "tokens.json", "envoy.json"] {
        let mode = sandbox.path("certs").join(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
    sandbox.run("serve small.case.yaml").exits(2).logs("in use by another");
    sandbox.run("serve small.case.yaml --out theirs").exits(2).logs("is left as it is");
    assert_eq!(sandbox.read("theirs/key.pem"), "precious");

    drop(first);
    std::fs::rename(sandbox.path("certs/key.pem"), sandbox.path("moved.pem")).unwrap();
    std::os::unix::fs::symlink("../moved.pem", sandbox.path("certs/key.pem")).unwrap();
    let _second = serve_small(&sandbox, "");
    assert_ne!(sandbox.read("moved.pem"), key);
}

#[rstest]
#[case::too_many("", 650, &["shop/caller-0", "shop/caller-1", "shop/caller-2"])]
#[case::filtered("--filter 'caller-1 -> db:9432 ip=192.0.2.9'", 0, &["shop/caller-1"])]
fn a_large_case_is_sampled(#[case] flags: &str, #[case] left_out: u64, #[case] callers: &[&str]) {
    let sandbox = Sandbox::with("a.case.yaml", many_denials(3));
    let arguments = format!("serve a.case.yaml --format json {flags}");
    let ready = next(&Running::start(&mut sandbox.command(&arguments)));
    let ids = list(&ready["commands"]).iter().map(|example| example["id"].as_str().unwrap());
    let mut shown: Vec<_> = ids.map(|id| id.split(' ').next().unwrap()).collect();
    shown.dedup();
    assert_eq!((&ready["leftOut"], &shown[..]), (&left_out.into(), callers));
}
