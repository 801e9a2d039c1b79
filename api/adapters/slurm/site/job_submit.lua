-- gpuplan: hold every job that may get GPUs for the planner, and keep its owner from releasing it.

-- The partitions that the planner runs, as { gpu = true }. Empty: all of them.
local PARTITIONS = {}
-- The user ids that may release a job past the planner. The adapter's must be among them.
local OPERATORS = { [0] = true }

local STAMP = 'queued: Waits for the next plan. gpuplan={"version":1}'
-- Slurm shows the planner's hold as the owner's, so the owner's own is noted at the end of the job's comment.
local OWNER_HOLD = "held_by_owner"

local function is_set(number)
  return number ~= nil and number ~= slurm.NO_VAL and number ~= slurm.NO_VAL16
end

local function asks_for_gpus(job)
  for _, field in ipairs({ "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }) do
    for item in string.gmatch(job[field] or "", "[^,]+") do
      local gres = item:gsub("^gres[:/]", "")
      local rest = gres:match("^gpu(.*)$") or gres:match("^shard(.*)$") or gres:match("^mps(.*)$")
      if rest and (rest == "" or rest:match("^[:=]")) and not rest:match("[:=]0$") then return true end
    end
  end
  return false
end

-- Whether a test holds for any of a job's partitions, given its name and its record.
local function in_any(partitions, part_list, test)
  for name, partition in pairs(part_list) do
    local named = ("," .. (partitions or "") .. ","):find("," .. name .. ",", 1, true)
    if (named or (partitions == nil and partition.flag_default == 1)) and test(name, partition) then return true end
  end
  return false
end

local function is_planned(partitions, part_list)
  return next(PARTITIONS) == nil or in_any(partitions, part_list, function(name) return PARTITIONS[name] end)
end

local function is_exclusive(partitions, part_list)
  return in_any(partitions, part_list, function(_, partition) return partition.max_share == 0 end)
end

-- A comment, and the notes at its end.
local function split(comment)
  local first, _, notes = (comment or ""):find(" ?gpuplan%-notes=(%S*)$")
  if first then return comment:sub(1, first - 1), notes end
  return comment or "", ""
end

local function noted(comment, notes)
  return notes == "" and comment or comment .. " gpuplan-notes=" .. notes
end

local function wake_adapter()
  local file = io.open("/run/gpuplan-events", "a")
  if file then
    file:write("\n")
    file:close()
  end
end

local function refuse(message)
  slurm.log_user("%s", message)
  return slurm.ESLURM_ACCESS_DENIED
end

function slurm_job_submit(job_desc, part_list, submit_uid)
  local comment, from_filter = split(job_desc.comment)
  if from_filter ~= "" then job_desc.comment = comment end
  local notes = {}
  for note in from_filter:gmatch("[^;]+") do
    if note:match("^segment=%d+$") or note:match("^signal=[%w:@]+$") then table.insert(notes, note) end
  end
  -- Slurm reports -N1 just as it reports a job that leaves its nodes open.
  if job_desc.max_nodes == 1 and not job_desc.tres_per_node then table.insert(notes, "one_node") end

  local gpus = asks_for_gpus(job_desc) or is_set(job_desc.ntasks_per_tres)
  -- A job that takes whole nodes gets their GPUs. The adapter releases it at once if it needs no such node.
  local whole = job_desc.shared == 0 or is_exclusive(job_desc.partition, part_list)
  if (gpus or whole) and not job_desc.reservation and is_planned(job_desc.partition, part_list) then
    if job_desc.priority == 0 then job_desc.comment = noted(comment, OWNER_HOLD) end
    job_desc.priority = 0
    job_desc.admin_comment = noted(STAMP, table.concat(notes, ";"))
    wake_adapter()
  elseif gpus or job_desc.shared == 0 or is_set(job_desc.het_job_offset) then
    if job_desc.shared == 0 then table.insert(notes, "exclusive") end
    job_desc.admin_comment = noted(job_desc.admin_comment or "", table.concat(notes, ";"))
  end
  return slurm.SUCCESS
end

local function modify_unplanned(job_desc, job_rec, part_list)
  local partition = job_desc.partition or job_rec.partition
  local whole = select(2, split(job_rec.admin_comment)):find("exclusive") or is_exclusive(partition, part_list)
  local moves = job_desc.partition ~= nil or job_desc.reservation ~= nil
  local gpus = asks_for_gpus(job_desc) or (moves and (whole or asks_for_gpus(job_rec)))
  if gpus and is_planned(partition, part_list) then
    return refuse("Jobs that may get GPUs are started by the planner here: submit this one again.")
  end
  return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
  local operator, stamp = OPERATORS[modify_uid], (job_rec.admin_comment or ""):match(".* gpuplan=({.*)")
  if not stamp then return operator and slurm.SUCCESS or modify_unplanned(job_desc, job_rec, part_list) end

  local comment = split(job_desc.comment or job_rec.comment)
  -- Format 2 noted an owner's hold in Extra.
  local held_in_extra = (job_rec.extra or ""):find(OWNER_HOLD, 1, true)
  local held = held_in_extra or select(2, split(job_rec.comment)) == OWNER_HOLD
  local releases = is_set(job_desc.priority) and job_desc.priority ~= 0
  if releases and held and operator and stamp:find('"excluded":', 1, true) then
    return refuse("Its owner has just held this job.")
  elseif releases and (held or not operator) then
    -- A release lifts the owner's hold, and leaves the planner's. Slurm takes an empty text for no change.
    if held then job_desc.comment = comment == "" and " " or comment end
    if held_in_extra then job_desc.extra = job_rec.extra:gsub(OWNER_HOLD, "hold_lifted") .. "" end
    job_desc.priority = slurm.NO_VAL
  elseif not operator and (job_desc.priority == 0 or (held and job_desc.comment)) then
    job_desc.comment = noted(comment, OWNER_HOLD)
  end
  local pinned = stamp:find('"phase":"starting"', 1, true) or stamp:find('"room":', 1, true)
  if pinned and not operator and (job_desc.exc_nodes or job_desc.req_nodes) then
    return refuse("This job's nodes are chosen already.")
  end
  -- The adapter's own changes set the admin comment or the priority.
  if not operator or job_desc.comment or not (job_desc.admin_comment or is_set(job_desc.priority)) then wake_adapter() end
  return slurm.SUCCESS
end
