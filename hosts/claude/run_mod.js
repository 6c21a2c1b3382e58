// A mod for one attended turn. agent.py defines IN_FORCE and MUST_ASK above this line.

export function register(on) {
  // An organization's guard lets a mod load but keeps `classic` events from it, so only one of those is proof.
  on("classic.SessionStart", async ($, event, next) => {
    await $.fs.write(IN_FORCE, "")
    return next(event)
  })

  // `next` runs the user's hooks. With no decision, the request goes on waiting for the person.
  on("classic.PermissionRequest", async ($, event, next) => {
    const result = await next(event)
    return result.decision?.behavior === "allow" ? {} : result
  }).catch(() => ({}))

  // Another mod can overrule an `ask` rule here, before there is any request.
  on("tool.check", async ($, event, next) => {
    const result = await next(event)
    return result.decision === "allow" && MUST_ASK.includes(event.tool) ? { decision: "ask" } : result
  }).catch(() => ({ decision: "deny", reason: "wakeloop could not check this call." }))
}
