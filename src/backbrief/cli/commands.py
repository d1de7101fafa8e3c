"""Every command by section: where it lives in this package, and its line in `--help`."""

COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Run": {
        "up": ("fleet:up", "Start the servers, the workers, the API and Flower."),
        "down": ("fleet:down", "Stop everything that `up` started."),
        "scale": ("roles:scale", "Change how many tasks of a queue run at once."),
        "worker": ("roles:worker", "Run one worker."),
        "beat": ("roles:beat", "Run the scheduler."),
        "web": ("web:web", "Run the API."),
        "flower": ("roles:flower", "Run Flower, the view of the queues."),
        "migrate": ("roles:migrate", "Bring the database to this version's schema."),
        "providers": ("providers:providers", "List the model providers, or test that they answer."),
        "token": ("tokens:token", "Create, list or revoke the API's tokens."),
        "status": ("status:status", "Show whether the fleet is getting its work done."),
    },
    "Archive": {
        "import": ("importing:import_", "Read transcripts into the archive."),
        "push": ("push:push", "Send this machine's transcripts to an archive elsewhere."),
        "hooks": ("hooks:hooks", "Install or remove the Claude Code hooks."),
        "forget": ("forget:forget", "Remove a session for good."),
    },
    "Read": {
        "sessions": ("sessions:sessions", "List archived sessions."),
        "digest": ("digest:digest", "Print a stand-up: what needs you, then what got done."),
        "open": ("open_items:open_", "List what was left open, or close an item."),
        "usage": ("usage:usage", "Show tokens and cost by hour or day."),
        "card": ("card:card", "Show what a session did, and whether its claims hold."),
        "search": ("search:search", "Find sessions by their words, commands and files."),
        "events": ("events:events", "Print a session's events, or the one that a reference names."),
        "artifact": ("events:artifact", "Print the whole text of a clipped event."),
    },
    "Summarize": {
        "summarize": ("summarize:summarize", "Have a model summarize finished sessions."),
        "summarize-eval": ("evals:summarize_eval", "Measure how good summaries are, and compare prompts or models."),
        "summaries": ("summaries:summaries", "List summaries, or print one as JSON or for a model's context."),
        "why": ("sessions:why", "Say why a session has a summary, or lacks one."),
        "retry": ("summarize:retry", "Put failed and parked jobs back now."),
    },
    "Memory": {
        "facts": ("facts:facts", "Review proposed facts, and keep, export or import memory."),
        "recall": ("recall:recall", "Find approved facts."),
        "context": ("agents:context", "Print a briefing on a project, within a budget of tokens."),
        "mcp": ("agents:mcp", "Serve the archive to an agent over MCP, read-only."),
        "skill": ("agents:skill", "Install the agent skill and the summarizer subagent."),
        "reindex": ("recall:reindex", "Rebuild the indexes of search and recall."),
    },
}
