// Calls to the REST API.

import { toast } from "./page.js"

export const changes = new EventTarget()

// Other ports of this host get our cookie, but not our storage. The server wants both.
localStorage.pageKey ??= crypto.getRandomValues(new Uint32Array(8)).join("-")

export async function call(method, path, body) {
  const headers = { "wakeloop-page-key": localStorage.pageKey, ...(body && { "content-type": "application/json" }) }
  const response = await fetch(`/api${path}`, { method, headers, body: body && JSON.stringify(body) })
  const data = await response.json()
  if (!response.ok) throw Object.assign(new Error(data.detail), { status: response.status })
  return data
}

export function announce(done, result) {
  toast([done, ...(result.notes ?? [])].join("\n"))
  changes.dispatchEvent(new Event("change"))
}

// Make a change, and say how it went.
export async function act(done, ...request) {
  try {
    announce(done, await call(...request))
  } catch (error) {
    toast(error.message, true)
  }
}
