//! The table of methods: each one's name, parameters and result.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::openrpc::Document;
use crate::*;

/// The parameters of a method.
pub trait Request: Serialize + DeserializeOwned + Send + 'static {
    const METHOD: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

/// The parameters of a method that starts a subscription. Its result is the subscription's id.
pub trait Subscribe: Serialize + DeserializeOwned + Send + 'static {
    const METHOD: &'static str;
    const NOTIFICATION: &'static str;
    /// The method that ends it, with [`Unsubscribe`] as its parameters.
    const UNSUBSCRIBE: &'static str;
    type Item: Serialize + DeserializeOwned + Send + 'static;
}

macro_rules! methods {
    (
        calls { $($method:literal: $params:ident -> $reply:ty,)* }
        subscriptions { $($start:literal, $notify:literal, $stop:literal: $opener:ident -> $item:ty,)* }
    ) => {
        $(impl Request for $params {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        })*

        $(impl Subscribe for $opener {
            const METHOD: &'static str = $start;
            const NOTIFICATION: &'static str = $notify;
            const UNSUBSCRIBE: &'static str = $stop;
            type Item = $item;
        })*

        pub(crate) fn describe_all(document: &mut Document) {
            $(document.call::<$params, $reply>($method);)*
            $(document.subscription::<$opener, $item>();)*
        }
    };
}

methods! {
    calls {
        "initialize": Initialize -> Initialized,
        "rpc.discover": Discover -> serde_json::Value,
        "daemon/status": GetStatus -> DaemonStatus,
        "daemon/shutdown": Shutdown -> Done,
        "daemon/doctor": RunDoctor -> Diagnosis,
        "config/get": GetConfig -> ConfigReport,
        "config/reload": ReloadConfig -> ConfigReport,
        "setup/find": FindProviders -> Offers,
        "setup/apply": ApplySetup -> ConfigReport,
        "folder/get": GetFolder -> Folder,
        "folder/trust": TrustFolder -> Folder,
        "folder/files": FindFiles -> Files,
        "skill/list": ListSkills -> SkillReport,
        "skill/get": GetSkill -> SkillText,
        "docs/list": ListDocs -> DocsPages,
        "docs/get": GetDocs -> DocsText,
        "docs/search": SearchDocs -> DocsHits,
        "rule/list": ListRules -> Rules,
        "rule/add": AddRule -> Rules,
        "rule/remove": RemoveRule -> Rules,
        "mcp/list": ListMcpServers -> McpReport,
        "mcp/reload": ReloadMcpServers -> McpReport,
        "mcp/call": CallMcpTool -> McpResult,
        "mcp/login": StartMcpLogin -> McpLogin,
        "mcp/wait": WaitForMcpLogin -> Done,
        "mcp/logout": EndMcpLogin -> Done,
        "session/create": CreateSession -> Session,
        "session/get": GetSession -> Session,
        "session/list": ListSessions -> SessionPage,
        "session/configure": ConfigureSession -> Session,
        "session/prompt": Prompt -> Prompted,
        "session/wait": Wait -> Event,
        "session/cancel": Cancel -> Cancelled,
        "session/continue": Continue -> Continued,
        "session/answer": Answer -> Done,
        "session/events": ReadEvents -> EventPage,
        "session/output": ReadOutput -> SavedOutput,
        "session/command": RunCommand -> CommandOutput,
        "session/fork": Fork -> Session,
        "session/rewind": Rewind -> Rewound,
        "session/close": CloseSession -> Done,
        "session/delete": DeleteSession -> Deleted,
        "agent/list": ListAgentTypes -> AgentTypes,
        "agent/get": GetAgentType -> AgentTypeReport,
        "tool/list": ListTools -> Tools,
        "stats/get": GetStats -> Stats,
        "stats/clear": ClearStats -> Done,
        "ask/list": ListAsks -> OpenAsks,
        "command/list": ListCommands -> Commands,
        "command/cancel": CancelCommands -> Done,
        "automation/arm": ArmAutomation -> ArmedAutomation,
        "automation/disarm": DisarmAutomation -> Disarmed,
        "automation/list": ListAutomations -> ArmedAutomations,
        "automation/history": ReadAutomationHistory -> AutomationHistory,
        "automation/validate": ValidateAutomation -> AutomationValidation,
        "workflow/validate": ValidateWorkflow -> WorkflowTrial,
        "workflow/start": StartWorkflow -> WorkflowRun,
        "workflow/list": ListWorkflowRuns -> WorkflowRuns,
        "workflow/get": GetWorkflowRun -> WorkflowReport,
        "workflow/wait": WaitForWorkflow -> WorkflowRun,
        "workflow/stop": StopWorkflow -> WorkflowRun,
        "workflow/resume": ResumeWorkflow -> WorkflowRun,
        "script/list": ListScripts -> ScriptList,
        "script/get": GetScript -> ScriptSource,
        "script/approve": ApproveScript -> ScriptInfo,
        "plugin/list": ListPlugins -> PluginList,
        "plugin/reload": ReloadPlugins -> PluginList,
    }
    subscriptions {
        "session/subscribe", "session/event", "session/unsubscribe": SubscribeSession -> Event,
        "daemon/subscribe", "daemon/event", "daemon/unsubscribe": SubscribeDaemon -> DaemonEvent,
    }
}
