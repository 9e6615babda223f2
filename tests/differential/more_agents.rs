//! The agents that take the listener from their environment. Each is a row, and meets every situation.

mod cline;
mod copilot;
mod gemini;
mod rows;
mod situations;

use self::copilot::COPILOT;
use self::gemini::GEMINI;
use self::rows::*;

macro_rules! every_situation {
    ($($agent:ident => $row:ident,)*) => {$(
        mod $agent {
            use super::{$row, situations};

            situations! {
                async fn a_proxy_with_a_password_carries_a_tool_loop_and_an_aside_that_reads_the_cache() {
                    situations::tool_loop_and_aside(&$row).await
                }
                async fn matrix_its_next_request_after_an_aside_reads_its_cache() {
                    situations::next_request(&$row).await
                }
                async fn matrix_the_proxy_variables_mean_what_they_mean_to_it() {
                    situations::proxy_variables(&$row).await
                }
                async fn matrix_a_companys_certificate_counts_only_if_it_trusts_it() {
                    situations::certificates(&$row).await
                }
                async fn matrix_its_commands_reach_what_they_reach_direct() {
                    situations::commands(&$row).await
                }
                async fn matrix_it_carries_on_after_a_stop_or_a_restart() {
                    situations::stop_and_restart(&$row).await
                }
                async fn matrix_a_redirected_provider_stays_redirected_when_the_gateway_stops() {
                    situations::redirect(&$row).await
                }
                async fn matrix_only_the_documented_differences_remain_on_the_wire() {
                    situations::wire(&$row).await
                }
            }
        }
    )*};
}

every_situation! {
    gemini_cli => GEMINI,
    qwen_code => QWEN,
    kimi_code => KIMI,
    mistral_vibe => VIBE,
    cline_cli => CLINE,
    copilot_cli => COPILOT,
}
