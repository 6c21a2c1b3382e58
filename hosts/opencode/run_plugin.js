// Loaded into opencode 1 or 2 for one turn of a run. wakeloop sets SOCKET, ATTENDED and SKILL above this line.
// opencode has no mode that asks first, and its ACP leaves out sub-agents' requests and most of what a turn used.

import net from "node:net"

// One message a connection. The methods are ACP's, plus those that start with _wakeloop.
function tell(method, params) {
  return new Promise((resolve) => {
    let answer = ""
    const line = net.connect(SOCKET, () => line.write(JSON.stringify({ method, params }) + "\n"))
    line.setEncoding("utf8")
    line.on("data", (chunk) => (answer += chunk))
    line.on("error", () => {})
    line.on("close", () => resolve(answer.endsWith("\n") ? JSON.parse(answer) : null))
  })
}

function reportStep({ sessionID, tokens, cost = 0 }) {
  if (!tokens) return
  const total = tokens.input + tokens.output + tokens.reasoning + tokens.cache.read + tokens.cache.write
  return tell("_wakeloop/used", { sessionId: sessionID, tokens: total, cost })
}

// opencode asks only if it finds a program in a command, so `cd . > notes.txt` would empty that file unasked.
const FIRST_WORD = /^(?:cd [\w./~-]+ *(?:&&|;) *)?([A-Za-z_./][\w./-]*)(?:$|\s+(?![\s(]))/
const NOT_PROGRAMS = new Set(
  `cd chdir pushd popd push-location set-location export declare typeset local readonly unset unsetenv
  if for while until case select function time coproc`.split(/\s+/),
)

function withProgram(command) {
  const word = FIRST_WORD.exec(command)?.[1]
  return word && !NOT_PROGRAMS.has(word.toLowerCase()) ? command : `true; ${command}`
}

// Version 1 decides by rules alone, and the last one that matches wins.
const ASKED_FIRST = ["bash", "edit"]
const BUILT_IN_DENIALS = {
  build: [],
  general: [],
  plan: ["edit"],
  explore: ["edit"],
  compaction: ASKED_FIRST,
  summary: ASKED_FIRST,
  title: ASKED_FIRST,
}
const asRules = (value) => (typeof value === "string" ? { "*": value } : (value ?? {}))
const covers = (name, tool) =>
  new RegExp(`^${name.replace(/[^\w*?]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".")}$`).test(tool)

// End each agent's rules with all that applies to commands and edits, with every `allow` turned into `ask`.
function askFirst(config) {
  config.agent ??= {}
  for (const name of new Set([...Object.keys(BUILT_IN_DENIALS), ...Object.keys(config.agent)])) {
    const agent = (config.agent[name] ??= {})
    const rules = [config.permission, agent.permission].flatMap((each) => Object.entries(asRules(each)))
    agent.permission = { ...asRules(agent.permission) }
    for (const tool of ASKED_FIRST) {
      const actions = { "*": BUILT_IN_DENIALS[name]?.includes(tool) ? "deny" : "ask" }
      for (const [, rule] of rules.filter(([named]) => covers(named, tool))) {
        for (const [pattern, action] of Object.entries(asRules(rule))) {
          delete actions[pattern]
          actions[pattern] = action === "deny" ? "deny" : "ask"
        }
      }
      delete agent.permission[tool]
      agent.permission[tool] = actions
    }
  }
}

// Read the rules back, because another plugin can change them after this one.
async function whyNotAsking(client) {
  for (const agent of (await client.app.agents({ throwOnError: true })).data) {
    for (const tool of ASKED_FIRST) {
      const rules = agent.permission.filter((rule) => covers(rule.permission, tool))
      const inForce = rules.slice(Math.max(0, rules.findLastIndex((rule) => rule.pattern === "*")))
      if (inForce.some((rule) => rule.action === "allow")) return `another plugin lets its agent ${agent.name} use ${tool}`
    }
  }
}

async function server({ client }) {
  const children = new Set()
  const steps = new Set()

  async function askForChild({ id, sessionID, permission, metadata, tool }) {
    const kind = { bash: "execute", edit: "edit" }[permission] ?? "other"
    const toolCall = { toolCallId: tool?.callID ?? id, title: kind === "other" ? permission : "", kind, rawInput: metadata }
    const options = [
      { optionId: "once", kind: "allow_once" },
      { optionId: "reject", kind: "reject_once" },
    ]
    const answer = await tell("session/request_permission", { toolCall, options })
    const body = { response: answer?.outcome?.optionId ?? "reject" }
    await client.postSessionIdPermissionsPermissionId({ path: { id: sessionID, permissionID: id }, body })
  }

  return {
    async config(config) {
      if (ATTENDED) askFirst(config)
      // The client answers only once every plugin has loaded, so this is not awaited.
      Promise.resolve(ATTENDED ? whyNotAsking(client) : undefined)
        .catch((error) => `its rules could not be read (${error})`)
        .then((problem) => tell("_wakeloop/loaded", { problem }))
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (ATTENDED && tool === "bash") args.command = withProgram(args.command)
      const session = await client.session.get({ path: { id: sessionID } })
      if (session.data?.parentID) children.add(sessionID)
      // A request lacks some arguments, such as a command's folder, and can overtake the update that has them.
      const update = { sessionUpdate: "tool_call_update", toolCallId: callID, rawInput: args, _meta: { version1: tool } }
      await tell("session/update", { update })
    },
    async event({ event: { type, properties } }) {
      if (type === "permission.asked" && children.has(properties.sessionID)) await askForChild(properties)
      if (properties?.part?.type === "step-finish" && !steps.has(properties.part.id)) {
        steps.add(properties.part.id)
        await reportStep(properties.part)
      }
    },
  }
}

// These ask nothing, and would make a checkout or change the folder that commands run in.
const LEAVES_THE_FOLDER = /(session.move|worktree.create)$/

// Version 2 adds a server's tools a moment after it connects, and a prompt does not wait for them.
async function untilOurToolsAreListed(ctx) {
  for (const deadline = Date.now() + 10_000; Date.now() < deadline; ) {
    if ((await ctx.tool.list()).some(({ id }) => id === "wakeloop_schedule_noop")) return
    await new Promise((resolve) => setTimeout(resolve, 20))
  }
}

async function setup(ctx) {
  if (!ctx?.permission?.hook) return // Version 1 calls this too.
  if (ATTENDED) {
    // A denial is decided before this hook, so it holds.
    await ctx.permission.hook("evaluate", (request) => {
      if (request.effect === "allow" && ["shell", "edit", "execute"].includes(request.action)) request.effect = "ask"
    })
    await ctx.tool.hook("execute.before", (call) => {
      if (call.tool === "shell") call.input.command = withProgram(call.input.command)
      if (LEAVES_THE_FOLDER.test(call.tool)) throw new Error("An attended run stays in its own folder.")
    })
  }
  // Otherwise `schedule_noop` hides inside the `execute` tool, whose catalog can leave it out.
  await ctx.mcp.transform((servers) => {
    for (const [name, server] of servers.list()) if (name === "wakeloop") server.codemode = false
  })
  // Its ACP announces no skills, and ends the turn before a command has run. So only skills are offered.
  const reportSkills = async () => tell("_wakeloop/skills", (await ctx.skill.list()).data.map(({ id }) => id))
  await ctx.session.hook("prompt", async ({ prompt }) => {
    await untilOurToolsAreListed(ctx)
    if (SKILL && prompt.text.startsWith(`/${SKILL}`)) prompt.skills = [{ id: SKILL }]
  })
  const stopped = new AbortController()
  const types = ["session.step.ended", "session.step.failed", "skill.updated"]
  const follow = async () => {
    for await (const event of ctx.event.subscribe({ types, signal: stopped.signal })) {
      await (event.type === "skill.updated" ? reportSkills() : reportStep(event.data))
    }
  }
  follow().catch(() => {})
  await tell("_wakeloop/skills", [])
  await tell("_wakeloop/loaded", {})
  return () => stopped.abort()
}

export default { id: "wakeloop-run", server, setup }
