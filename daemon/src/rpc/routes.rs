//! The table of methods. The type of a handler's request names the method that it serves.

use super::table::{Registered, Table};
use crate::features::{
    automations, client_tools, control, doctor, files, login, mcp, merge, models, network,
    permissions, plugins, project, script_dispatch, sessions, setup, skills, stats, subagents,
    undo, workflows,
};
use crate::{lifecycle, slash};

pub fn add_all(table: &mut Table) -> Registered {
    table.method(control::discover)?;
    table.method(control::status)?;
    table.method(control::get_config)?;
    table.method(control::reload_config)?;
    table.method_with_peer(control::shutdown)?;
    table.method(setup::import_config)?;
    table.method_with_peer(control::restart)?;
    table.method(setup::find_providers)?;
    table.method_while_connected(setup::apply_setup)?;
    table.method(login::start_login)?;
    table.method_while_connected(login::wait_for_login)?;
    table.method(login::log_out)?;
    table.method_while_connected(doctor::doctor)?;
    table.method(models::list)?;
    table.method(stats::get)?;
    table.method(stats::clear)?;

    table.method(permissions::get_folder)?;
    table.method(permissions::trust_folder)?;
    table.method(permissions::list_rules)?;
    table.method(permissions::add_rule)?;
    table.method(permissions::remove_rule)?;
    table.method(permissions::check_files)?;
    table.method(files::find_files)?;
    table.method(project::get)?;
    table.method(project::approve)?;
    table.method(project::decline)?;

    table.method(sessions::create)?;
    table.method(sessions::get)?;
    table.method(sessions::list)?;
    table.method(sessions::configure)?;
    table.method_with_raw_reply(sessions::events)?;
    table.method(sessions::read_output)?;
    table.method(sessions::read_attachment)?;
    table.subscription(sessions::subscribe_session)?;
    table.subscription(sessions::subscribe_daemon)?;
    table.method(undo::fork)?;
    table.method(undo::changes)?;
    table.method(merge::merge)?;
    table.method(undo::rewind)?;
    table.method(undo::revert)?;
    table.method(undo::redo)?;
    table.method(network::forward)?;
    table.method(network::unforward)?;
    table.method(lifecycle::close_session)?;
    table.method(lifecycle::delete_session)?;

    table.method(sessions::prompt)?;
    table.method(sessions::cancel)?;
    table.method(sessions::resume)?;
    table.method_while_connected(sessions::wait)?;
    table.method(sessions::list_asks)?;
    table.method(sessions::get_ask)?;
    table.method_with_peer(sessions::answer)?;
    table.method_with_peer(client_tools::provide)?;
    table.method_with_peer(client_tools::accept_result)?;
    table.method(slash::run)?;
    table.method(slash::list)?;
    table.method(subagents::list_tools)?;
    table.method(subagents::list_types)?;
    table.method(subagents::get_type)?;

    table.method(mcp::list_mcp_servers)?;
    table.method(mcp::reload_mcp_servers)?;
    table.method_while_connected(mcp::call_mcp_tool)?;
    table.method(mcp::start_mcp_login)?;
    table.method_while_connected(mcp::wait_for_mcp_login)?;
    table.method(mcp::end_mcp_login)?;

    table.method(skills::list_skills)?;
    table.method(skills::get_skill)?;
    table.method(skills::list_docs)?;
    table.method(skills::get_docs)?;
    table.method(skills::search_docs)?;

    table.method(script_dispatch::list)?;
    table.method(script_dispatch::get)?;
    table.method(script_dispatch::approve)?;
    table.method(workflows::validate)?;
    table.method(workflows::start)?;
    table.method(workflows::list)?;
    table.method(workflows::get)?;
    table.method(workflows::wait)?;
    table.method(workflows::stop)?;
    table.method(workflows::resume)?;
    table.method(automations::arm)?;
    table.method(automations::disarm)?;
    table.method(automations::list)?;
    table.method(automations::history)?;
    table.method(automations::validate)?;
    table.method(plugins::list)?;
    table.method(plugins::reload)?;
    table.method(plugins::cancel_commands)?;

    // This comes last, since its reply lists the others.
    table.initialize(control::initialize)
}
