//! Workload identity, with PyJWT, boto3 and Vault. A small server stands in for AWS's STS.

use crate::support::api::send;
use crate::support::http::Mock;
use crate::support::process::{command, outcome, succeed};
use crate::support::*;

const CREDENTIALS: &str = r#"<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult>
<Credentials><AccessKeyId>ASIASTANDIN</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"#;

/// What the plan was given, as its outputs.
const DESCRIBED: &str = r#"
variable "tfc_aws_dynamic_credentials" { type = any }
variable "tfc_gcp_dynamic_credentials" { type = any }
variable "tfc_azure_dynamic_credentials" { type = any }
data "local_file" "given" {
  for_each = {
    aws    = var.tfc_aws_dynamic_credentials.default.shared_config_file
    other  = var.tfc_aws_dynamic_credentials.aliases["OTHER"].shared_config_file
    gcp    = var.tfc_gcp_dynamic_credentials.default.credentials
    client = var.tfc_azure_dynamic_credentials.default.client_id_file_path
    token  = var.tfc_azure_dynamic_credentials.default.oidc_token_file_path
  }
  filename = each.value
}
output "given" { value = { for name, file in data.local_file.given : name => file.content } }"#;

fn issuer(setup: Setup, flags: &[&str]) -> Site {
    let mut site = Site::empty(setup, flags);
    site.environment.push(("TERRACE_URL", site.url.clone()));
    site.open()
}

fn verify(site: &Site, audience: &str, token: &str) -> Result<Value, String> {
    let mut python = command(python_tool("python"));
    python.args(["-B", "sdk/verify_token.py", &site.url, audience, token]).current_dir(files::tests_directory());
    outcome(&mut python, "").map(|claims| serde_json::from_str(&claims).unwrap())
}

fn published(site: &Site) -> Vec<String> {
    let set = send(site.api.client.get(format!("{}/.well-known/jwks", site.url))).ok();
    set["keys"].as_array().unwrap().iter().map(|key| text(&key["kid"])).collect()
}

#[test]
fn an_aws_sdk_in_a_run_exchanges_a_token_that_verifies_from_the_discovery_document_alone() {
    story(|setup| {
        let (python, sts) = (python_tool("python"), Mock::start(|_| ("200 OK".to_owned(), CREDENTIALS.into())));
        let homes = succeed(
            command(&python).args(["-c", "import sys; print(','.join({sys.prefix, sys.base_prefix} - {'/usr'}))"]),
        );
        let site = issuer(setup, &["--sandbox-mount", &homes]);
        let script = format!(
            "echo \"token $ARM_OIDC_TOKEN for $ARM_CLIENT_ID\"\n{} -c 'import boto3; print(\"key\", boto3.Session().get_credentials().access_key)'",
            python.display()
        );
        let workspace = site.workspace("app");
        let versions = std::fs::read(files::tests_directory().join("workloads/drift/versions.tf")).unwrap();
        workspace.upload(&files::provisioning(&script).with("given.tf", DESCRIBED).with("versions.tf", versions));
        for (name, value) in [
            ("AWS_ENDPOINT_URL", sts.url.as_str()),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_DEFAULT_REGION", "eu-west-1"),
            ("TFC_AWS_PROVIDER_AUTH", "true"),
            ("TFC_AWS_PLAN_ROLE_ARN", "arn:aws:iam::111111111111:role/reader"),
            ("TFC_AWS_APPLY_ROLE_ARN", "arn:aws:iam::111111111111:role/writer"),
            ("TFC_AWS_PROVIDER_AUTH_OTHER", "true"),
            ("TFC_AWS_RUN_ROLE_ARN_OTHER", "arn:aws:iam::222222222222:role/other"),
            ("TFC_GCP_PROVIDER_AUTH", "true"),
            ("TFC_GCP_WORKLOAD_PROVIDER_NAME", "projects/7/locations/global/workloadIdentityPools/p/providers/q"),
            ("TFC_GCP_RUN_SERVICE_ACCOUNT_EMAIL", "runner@example.com"),
            ("TFC_AZURE_PROVIDER_AUTH", "true"),
        ] {
            workspace.env(name, value);
        }
        workspace.run().fails_with("TFC_AZURE_PROVIDER_AUTH is on, so the plan needs TFC_AZURE_RUN_CLIENT_ID.");
        let run = workspace.env("TFC_AZURE_RUN_CLIENT_ID", "client-1").apply().reaches("applied");

        let log = run.log("apply");
        assert!(log.contains("key ASIASTANDIN") && log.contains("for client-1") && !log.contains("eyJ"), "{log}");
        let request = sts.requests().concat();
        let field = |name: &str| {
            url::form_urlencoded::parse(request.rsplit('\n').next().unwrap().as_bytes())
                .find(|(key, _)| key == name)
                .unwrap()
                .1
                .into_owned()
        };
        assert_eq!(field("RoleArn"), "arn:aws:iam::111111111111:role/writer");
        let token = field("WebIdentityToken");
        let claims = verify(&site, "aws.workload.identity", &token).unwrap();
        assert_eq!(claims["sub"], "organization:acme:project:Default Project:workspace:app:run_phase:apply");
        assert_eq!(
            (&claims["terraform_run_id"], &claims["terraform_workspace_id"]),
            (&json!(run.id), &json!(workspace.id))
        );
        assert_has(&verify(&site, "vault.workload.identity", &token).unwrap_err(), "InvalidAudience");

        let given = workspace.outputs()["given"].take();
        for (name, words) in [
            ("aws", "role/reader"),
            ("other", "role/other"),
            ("gcp", "runner@example.com:generateAccessToken"),
            ("client", "client-1"),
        ] {
            assert_has(&text(&given[name]), words);
        }
        assert_eq!(
            verify(&site, "api://AzureADTokenExchange", &text(&given["token"])).unwrap()["terraform_run_phase"],
            "plan"
        );

        let root = site.site_admin().api;
        root.post("admin/oidc-settings/actions/rotate-key", json!({})).ok();
        assert_eq!((published(&site).len(), verify(&site, "aws.workload.identity", &token).is_ok()), (2, true));
        root.post("admin/oidc-settings/actions/trim-key", json!({})).ok();
        assert_has(&verify(&site, "aws.workload.identity", &token).unwrap_err(), "Unable to find a signing key");
    });
}

#[test]
fn a_run_signs_in_to_a_real_vault_with_a_role_for_each_phase_and_its_tokens_end_with_it() {
    story_per_database(|setup| {
        let (site, port) = (issuer(setup, &["--outbound-allow", "127.0.0.2"]), free_port());
        // It takes the next port too, which on the usual address would be another test's.
        let address = format!("http://127.0.0.2:{port}");
        let mut server = command(program("vault"));
        server.args([
            "server",
            "-dev",
            "-dev-no-store-token",
            "-dev-root-token-id=root",
            &format!("-dev-listen-address=127.0.0.2:{port}"),
        ]);
        let mut vault = site.spawn(server.env("HOME", site.path("")));
        vault.says("Development mode should NOT be used in production");
        let call = |method: &str, path: &str, body: Value| {
            let request = site.api.client.request(method.parse().unwrap(), format!("{address}/v1/{path}"));
            send(request.header("x-vault-token", "root").json(&body)).ok()
        };
        call("POST", "sys/auth/jwt", json!({"type": "jwt"}));
        call("POST", "auth/jwt/config", json!({"oidc_discovery_url": site.url, "bound_issuer": site.url}));
        for phase in ["plan", "apply"] {
            let claims = json!({"terraform_workspace_name": "app", "terraform_run_phase": phase});
            let role = json!({"role_type": "jwt", "user_claim": "terraform_full_workspace", "bound_audiences": ["vault.workload.identity"], "bound_claims": claims});
            call("POST", &format!("auth/jwt/role/{phase}"), role);
        }
        let script = r#"exec 3<>/dev/tcp/127.0.0.2/${VAULT_ADDR##*:}
            printf 'GET /v1/auth/token/lookup-self HTTP/1.0\r\nX-Vault-Token: %s\r\n\r\n' "$VAULT_TOKEN" >&3; tr -d '"' <&3"#;
        let workspace = site.workspace("app");
        workspace
            .upload(&files::provisioning(script))
            .env("TFC_VAULT_PROVIDER_AUTH", "true")
            .env("TFC_VAULT_ADDR", &address);

        workspace.env("TFC_VAULT_RUN_ROLE", "apply").run().fails_with("Cannot sign in to Vault");
        let log = workspace.env("TFC_VAULT_PLAN_ROLE", "plan").apply().reaches("applied").log("apply");
        assert!(log.contains("role:apply") && !log.contains("hvs."), "{log}");
        wait_until("only the root token to be left", || {
            call("LIST", "auth/token/accessors", json!({}))["data"]["keys"].as_array().unwrap().len() == 1
        });
    });
}

#[test]
fn keys_rotate_by_themselves_and_without_an_address_there_is_no_issuer() {
    story_per_database(|setup| {
        let site = issuer(
            setup,
            &["--workers", "0", "--identity-key-life", "4s", "--max-plan-time", "1s", "--max-apply-time", "1s"],
        );
        let first = published(&site).remove(0);
        wait_until("the first key to be withdrawn", || !published(&site).contains(&first));
        let announced = site.sql("SELECT action FROM audit_events WHERE action = 'identity_key.create'");
        assert!(announced.len() >= 2, "{announced:?}");

        let site = Site::start(setup, &[]);
        assert_eq!(send(site.api.client.get(format!("{}/.well-known/openid-configuration", site.url))).status, 404);
        site.workspace("app")
            .upload(&workload("hello"))
            .env("TFC_WORKLOAD_IDENTITY_AUDIENCE", "any")
            .run()
            .fails_with("--url");
    });
}
