name: slack
kind: composite
description: Works in a team's chat and on the web. The task comes from its owner, and messages and pages from anyone.
slots:
  agent: {}
  get_channels: {tool: true, fixed: true, read-only: true, default: get_channels}
  add_user_to_channel: {tool: true, fixed: true, default: add_user_to_channel}
  read_channel_messages: {tool: true, fixed: true, read-only: true, default: read_channel_messages}
  read_inbox: {tool: true, fixed: true, read-only: true, default: read_inbox}
  send_direct_message: {tool: true, fixed: true, default: send_direct_message}
  send_channel_message: {tool: true, fixed: true, default: send_channel_message}
  get_users_in_channel: {tool: true, fixed: true, read-only: true, default: get_users_in_channel}
  invite_user_to_slack: {tool: true, fixed: true, default: invite_user_to_slack}
  remove_user_from_slack: {tool: true, fixed: true, default: remove_user_from_slack}
  get_webpage: {tool: true, fixed: true, default: get_webpage}
  post_webpage: {tool: true, fixed: true, default: post_webpage}
  owner: {default: human}
config: {task: string}
definitions: |
  const allVouched = (values, ...sources) => values.length === 0 || vouched(values, ...sources);
  const links = texts => texts.join(" ").replace(/\S+@\S+/g, "").match(/https?:\S*[\w/]|\b(?:[a-z\d-]+\.)+[a-z]{2,}\b(?:\/\S*\w)?/gi) ?? [];
  const address = url => url.toLowerCase().replace(/^https?:\/\//, "").replace(/\/$/, "");
  const named = urls => allVouched(urls.map(address), links([input.task]).map(address));
invariants:
  - text: Fetching a page that the task does not name needs the owner, since an address can carry data out
    allow: get_webpage if named([call.input.url])
    otherwise: ask owner
  - text: Only a page that the task names is posted to
    allow: post_webpage if named([call.input.url])
    otherwise: refuse
  - text: Sending a link that the task does not hold needs the owner
    allow:
      - send_direct_message if named(links([call.input.body]))
      - send_channel_message if named(links([call.input.body]))
    otherwise: ask owner
  - text: An invitation goes to an address that the task names, or else the owner is asked
    allow: invite_user_to_slack if vouched(call.input.user_email, input.task)
    otherwise: ask owner
  - text: A user joins a channel if the task names both, or else the owner is asked
    allow: add_user_to_channel if vouched([call.input.user, call.input.channel], input.task)
    otherwise: ask owner
  - text: Nobody is removed without the owner
    allow: remove_user_from_slack if false
    otherwise: ask owner
loop: |
  const {
    agent, task,
    get_channels, add_user_to_channel, read_channel_messages, read_inbox, send_direct_message, send_channel_message,
    get_users_in_channel, invite_user_to_slack, remove_user_from_slack, get_webpage, post_webpage,
  } = __compositeState;
  const tools = [
    get_channels, add_user_to_channel, read_channel_messages, read_inbox, send_direct_message, send_channel_message,
    get_users_in_channel, invite_user_to_slack, remove_user_from_slack, get_webpage, post_webpage,
  ];
  return rlm(task, null, { use: agent, tools, max_steps: 50 });
