//! The entries of `docs/clouds.md`, each against a stand-in that takes only what its cloud takes.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::credentials::contents;
use super::front::{Front, daemon_behind_front};
use super::{gemini, kinds, *};

const MANTLE: &str = "bedrock-mantle.us-east-1.api.aws";
const RUNTIME: &str = "bedrock-runtime.us-west-2.amazonaws.com";
const VERTEX: &str = "aiplatform.googleapis.com";
const VERTEX_EAST: &str = "us-east5-aiplatform.googleapis.com";
const AZURE: &str = "my-resource.openai.azure.com";
const FOUNDRY: &str = "my-resource.services.ai.azure.com";
const MESSAGES: &str = "/anthropic/v1/messages";

/// Stand-ins for the clouds' programs. `$n` counts the runs of one.
const PROGRAMS: [(&str, &str); 3] = [
    ("gcloud", "echo ya29.token-$n"),
    ("az", "echo eyJh.entra.token-$n"),
    (
        "aws",
        r#"[ "$*" = "configure export-credentials --format process" ] || exit 2
        printf '{\n"Version": 1, "AccessKeyId": "ASIAEXAMPLE", "SecretAccessKey": "aws-secret-value",
        "SessionToken": "aws-token-%s", "Expiration": "%s"}' $n "${ENDS:-2999-01-01T00:00:00+00:00}""#,
    ),
];

/// Prints the signature that AWS expects, by its description and without the daemon's library.
const SIGN: &str = r#"
import hashlib, hmac, sys
path, headers, names, body, time, scope = sys.argv[1:]
digest = lambda text: hashlib.sha256(text.encode()).hexdigest()
request = "\n".join(["POST", path, "", headers, names, digest(body)])
key = b"AWS4aws-secret-value"
for part in [*scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", time, scope, digest(request)])]:
    key = hmac.digest(key, part.encode(), "sha256")
print(key.hex(), end="")
"#;

/// The instances in the page's JSON blocks.
pub fn entries() -> Value {
    let blocks = include_str!("../../../docs/clouds.md").split("```json").skip(1);
    let blocks: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
    serde_json::from_str(&format!("{{{}}}", blocks.join(","))).unwrap()
}

fn prepare() -> (Daemon, Front) {
    let (daemon, front) =
        daemon_behind_front(&[MANTLE, RUNTIME, VERTEX, VERTEX_EAST, AZURE, FOUNDRY]);
    let bin = daemon.root.join("bin");
    for (name, script) in PROGRAMS {
        let script = format!("#!/bin/sh\necho >>\"$0.runs\"; n=$(wc -l <\"$0.runs\")\n{script}\n");
        let program = daemon.write(bin.join(name), script);
        std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    }
    daemon.configure(json!({"providers": entries(), "debug": {"dumpRequests": true}}));
    daemon.write("a.txt", "alpha\n");
    let daemon = daemon
        .with_env("PATH", format!("{}:/usr/bin:/bin", bin.display()))
        .with_env("AWS_EC2_METADATA_DISABLED", "true")
        .with_env("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key")
        .with_env("AZURE_OPENAI_API_KEY", "azure-key")
        .with_env("AZURE_FOUNDRY_API_KEY", "foundry-key");
    (daemon, front)
}

fn reply(kind: &str, text: &str, path: Option<&str>) -> Reply {
    if kind != "gemini" {
        return kinds::reply(kind, text, path);
    }
    let mut parts = vec![json!({"text": text})];
    parts.extend(
        path.map(|path| json!({"functionCall": {"name": "read_file", "args": {"path": path}}})),
    );
    gemini::stream(parts.into(), "STOP")
}

/// Runs a turn of two steps on an entry, and returns the requests. `refusal` comes between them.
fn run(
    daemon: &Daemon,
    name: &str,
    host: &str,
    path: &str,
    refusal: Option<Reply>,
) -> Vec<Request> {
    let entry = &entries()[name];
    let kind = entry["kind"].text();
    let mut replies = vec![reply(kind, "Reading.", Some("a.txt"))];
    replies.extend(refusal);
    replies.push(reply(kind, "Done.", None));
    let mut replies = replies.into_iter();
    daemon.model.route_with(path, move |_| replies.next().unwrap());
    let earlier = daemon.model.all_requests().len();

    let ended = daemon.session_with(json!({"trust": true, "provider": name})).run("Read.");

    assert_has(&ended, json!({"outcome": "completed", "text": "Done."}));
    let mut requests = daemon.model.all_requests().split_off(earlier);
    requests.retain(|request| request.method == "POST");
    for request in &requests {
        assert_eq!((request.header("host"), request.path.as_str()), (Some(host), path));
        let model = if path.contains(":stream") { &Value::Null } else { &entry["model"] };
        assert_eq!(request.body["model"], *model, "{name}");
    }
    assert_contains(requests.last().unwrap().body.to_string(), "alpha");
    requests
}

/// Every header of each request that can hold a key.
fn keys(requests: &[Request]) -> Vec<String> {
    let mut keys = Vec::new();
    for request in requests {
        for name in ["authorization", "api-key", "x-api-key", "x-goog-api-key"] {
            keys.extend(request.header(name).map(|value| format!("{name}: {value}")));
        }
    }
    keys
}

#[track_caller]
fn assert_signed(request: &Request, region_and_service: &str, token: &str) {
    let names = "host;x-amz-date;x-amz-security-token";
    let line = |name| format!("{name}:{}\n", request.header(name).unwrap());
    let headers: String = names.split(';').map(line).collect();
    let time = request.header("x-amz-date").unwrap();
    let scope = format!("{}/{region_and_service}/aws4_request", &time[..8]);
    let body = str::from_utf8(&request.bytes).unwrap();
    let arguments =
        ["-c", SIGN, request.path.as_str(), headers.as_str(), names, body, time, scope.as_str()];
    let signature =
        Program::spawn(Command::new("python3").args(arguments)).finish().exits(0).stdout;

    let expected = format!(
        "AWS4-HMAC-SHA256 Credential=ASIAEXAMPLE/{scope}, SignedHeaders={names}, Signature={signature}"
    );
    assert_eq!(request.header("authorization"), Some(expected.as_str()));
    assert_eq!(request.header("x-amz-security-token"), Some(token));
}

#[test]
fn a_key_goes_in_the_header_that_its_cloud_reads() {
    let (daemon, _front) = prepare();
    daemon.launch();
    for (name, host, path, header) in [
        ("bedrock", MANTLE, MESSAGES, "authorization: Bearer bedrock-key"),
        ("azure", AZURE, "/openai/v1/responses", "api-key: azure-key"),
        ("azure-claude", FOUNDRY, MESSAGES, "x-api-key: foundry-key"),
    ] {
        assert_eq!(keys(&run(&daemon, name, host, path, None)), [header; 2]);
    }
}

#[test]
fn a_token_that_expires_in_a_turn_is_renewed() {
    let project = "/v1/projects/my-project/locations";
    let gemini = format!(
        "{project}/global/publishers/google/models/gemini-3-flash-preview:streamGenerateContent"
    );
    let claude = format!(
        "{project}/us-east5/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict"
    );
    let chat = format!("{project}/global/endpoints/openapi/chat/completions");
    for (name, host, path, token) in [
        ("vertex", VERTEX, gemini.as_str(), "ya29.token"),
        ("vertex-claude", VERTEX_EAST, claude.as_str(), "ya29.token"),
        ("vertex-oss", VERTEX, chat.as_str(), "ya29.token"),
        ("azure-entra", AZURE, "/openai/v1/responses", "eyJh.entra.token"),
    ] {
        let (daemon, _front) = prepare();
        daemon.launch();

        let requests = run(&daemon, name, host, path, Some(Reply::error(401, "No longer.")));

        assert_eq!(
            keys(&requests),
            [1, 1, 2].map(|run| format!("authorization: Bearer {token}-{run}"))
        );
        assert_eq!(requests[0].body["anthropic_version"].is_string(), name == "vertex-claude");
    }
}

#[test]
fn the_credentials_of_the_aws_cli_sign_requests_and_are_renewed_when_refused() {
    for (name, host, path, scope) in [
        ("bedrock-signed", MANTLE, MESSAGES, "us-east-1/bedrock-mantle"),
        ("bedrock-oss", RUNTIME, "/openai/v1/chat/completions", "us-west-2/bedrock"),
    ] {
        let (daemon, _front) = prepare();
        daemon.launch();
        let expired = json!({"message": "The security token included in the request is expired"});

        let requests = run(&daemon, name, host, path, Some(Reply::json(403, expired)));

        assert_signed(&requests[1], scope, "aws-token-1");
        assert_signed(&requests[2], scope, "aws-token-2");
    }
}

#[test]
fn aws_credentials_that_are_running_out_are_renewed_before_a_request() {
    let (daemon, _front) = prepare();
    let daemon = daemon.with_env("ENDS", "2020-01-01T00:00:00Z").started();
    let requests = run(&daemon, "bedrock-signed", MANTLE, MESSAGES, None);
    assert_ne!(
        requests[0].header("x-amz-security-token"),
        requests[1].header("x-amz-security-token")
    );
}

#[test]
fn aws_credentials_from_either_source_are_hidden() {
    let variables = [
        ("AWS_ACCESS_KEY_ID", "ASIAEXAMPLE"),
        ("AWS_SECRET_ACCESS_KEY", "aws-secret-value"),
        ("AWS_SESSION_TOKEN", "aws-token-0"),
    ];
    for (variables, token) in [(&variables[..], "aws-token-0"), (&[][..], "aws-token-1")] {
        let (mut daemon, _front) = prepare();
        for (name, value) in variables {
            daemon = daemon.with_env(name, value);
        }
        daemon.launch();
        let secrets = format!("aws-secret-value {token}");
        daemon.write("leak", &secrets);
        let command = shell("cat leak; echo \" <$AWS_SECRET_ACCESS_KEY$AWS_SESSION_TOKEN>\" | rev");
        daemon.model.script([command, Reply::error(403, &format!("Wrong: {secrets}"))]);
        let params = json!({"trust": true, "onAsk": "allow", "provider": "bedrock-oss"});

        let ended = daemon.session_with(params).run("Look.");

        assert_failed(&ended, "auth", &["Wrong: [hidden] [hidden]", "AWS credentials"]);
        let request = daemon.model.last_request();
        assert_signed(&request, "us-west-2/bedrock", token);
        assert_contains(request.last_text(), "[hidden] [hidden]><");
        daemon.stop();
        let state = contents(&daemon.paths.state_dir.join("logs")) + &daemon.log();
        assert_lacks(&state, "aws-secret-value");
        assert_lacks(&state, token);
    }
}

#[test]
fn aws_credentials_that_are_missing_or_for_another_host_are_explained() {
    let (daemon, _front) = prepare();
    daemon.write(
        daemon.root.join("bin/aws"),
        "#!/bin/sh\necho The SSO session has ended >&2; exit 1",
    );
    daemon.configure(instance(json!({"auth": "aws"})));
    daemon.launch();

    let ended = daemon.session_with(json!({"provider": "bedrock-signed"})).run("Hi.");
    assert_failed(&ended, "auth", &["The SSO session has ended", "aws sso login"]);
    assert_failed(&daemon.session().run("Hi."), "config", &["only requests to Bedrock"]);
    assert!(daemon.model.all_requests().is_empty());
}
