//! Black-box tests of the real program, with real engines, databases, git servers and a browser.
//! Run them with `scripts/test`, which installs what they need.

#![allow(clippy::unwrap_used)]

mod support;

mod stories {
    mod accounts;
    mod agents {
        mod access;
        mod private_network;
    }
    mod api;
    mod approvals;
    mod audit;
    mod automation {
        mod health;
        mod identity;
        mod notifications;
        mod pages;
        mod policies;
        mod policy_files;
        mod tasks;
        mod triggers;
    }
    mod backups;
    mod bad_input;
    mod browser;
    mod chaos;
    mod cli {
        mod access;
        mod runs;
        mod state;
        mod stopping;
        mod workspaces;
    }
    mod deploy;
    mod engines;
    mod environments {
        mod expiry;
        mod previews;
        mod promotion;
    }
    mod faults;
    mod git;
    mod git_servers;
    mod import;
    mod install;
    mod jump;
    mod limits;
    mod lists;
    mod manual;
    mod members;
    mod modules;
    mod organizing;
    mod outages;
    mod permissions;
    mod provider_cache;
    mod queue;
    mod registry {
        mod self_service;
        mod tags;
        mod uploads;
    }
    mod review {
        mod plans;
        mod provisioners;
        mod states;
    }
    mod reviewed_plan;
    mod routes;
    mod sandbox;
    mod scale {
        mod outages;
        mod servers;
        mod settings;
        mod telemetry;
        mod workers;
    }
    mod sdks;
    mod sharing;
    mod sign_in;
    mod single_sign_on;
    mod site;
    mod state;
    mod stopping;
    mod teams;
    mod terragrunt;
    mod upkeep;
    mod uploads;
    mod variable_sets;
    mod vcs {
        mod connections;
        mod faults;
        mod merge;
        mod payloads;
        mod pulls;
        mod triggers;
    }
    mod workloads;
}
