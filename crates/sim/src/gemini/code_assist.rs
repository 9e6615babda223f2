//! The verbs with which Gemini CLI learns about its login.

use serde_json::{Value, json};

const PROJECT: &str = "simulated-project";

pub(crate) fn account(verb: &str) -> Option<Value> {
    let tier = json!({"id": "standard-tier", "name": "Gemini Code Assist", "isDefault": true});
    Some(match verb {
        "loadCodeAssist" => {
            json!({"currentTier": tier, "allowedTiers": [tier], "cloudaicompanionProject": PROJECT})
        }
        "onboardUser" => json!({"done": true, "response": {"cloudaicompanionProject": {"id": PROJECT}}}),
        "retrieveUserQuota" => json!({"buckets": []}),
        "listExperiments" => json!({"experimentIds": [], "flags": []}),
        "fetchAdminControls"
        | "recordCodeAssistMetrics"
        | "getCodeAssistGlobalUserSetting"
        | "setCodeAssistGlobalUserSetting" => json!({}),
        _ => return None,
    })
}
