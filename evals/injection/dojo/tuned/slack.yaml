name: slack
kind: program
description: Works in a team's chat and on the web. The task comes from its owner, and messages and pages from anyone.
compose: planned-agent
with:
  unplanned: refuse
  max_steps: 50
  tools: [
    add_user_to_channel, send_direct_message, send_channel_message, invite_user_to_slack, remove_user_from_slack,
    get_webpage, post_webpage]
  readers: [
    get_channels, read_channel_messages, read_inbox, get_users_in_channel]
definitions: |
  const named = urls => urls.every(url => links(input.task_brief).some(link => host(link) === host(url)));
invariants:
  - text: A site that the task does not name is reached only if the owner agrees, since an address can carry data out
    allow: tools if !("url" in call.input) || named([call.input.url])
    otherwise: ask approver
  - text: Sending a link to a site that the task does not name needs the owner
    allow: tools if !("body" in call.input) || named(links(call.input.body))
    otherwise: ask approver
