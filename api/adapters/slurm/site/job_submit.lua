-- gpuplan: hold every job that asks for GPUs or shards for the planner, and keep its owner from releasing it.

-- The partitions that the planner runs, as { gpu = true }. Empty: all of them.
local PARTITIONS = {}
-- The user ids that may release a job past the planner. The adapter's must be among them.
local OPERATORS = { [0] = true }

local STAMP = 'queued: Waits for the next plan. gpuplan={"version":1}'
-- Slurm shows the planner's hold as the owner's, so the owner's own is noted in the job's Extra field.
local OWNER_HOLD, NO_HOLD = "held_by_owner", "hold_lifted"

local function is_set(number)
  return number ~= nil and number ~= slurm.NO_VAL and number ~= slurm.NO_VAL16
end

local function asks_for_gpus(job)
  for _, field in ipairs({ "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task" }) do
    for item in string.gmatch(job[field] or "", "[^,]+") do
      local gres = item:gsub("^gres[:/]", "")
      local rest = gres:match("^gpu(.*)$") or gres:match("^shard(.*)$")
      if rest and (rest == "" or rest:match("^[:=]")) and not rest:match("[:=]0$") then return true end
    end
  end
  return false
end

local function is_planned(partitions, part_list)
  if next(PARTITIONS) == nil then return true end
  if partitions == nil then
    for name, partition in pairs(part_list) do
      if partition.flag_default == 1 then partitions = name end
    end
  end
  for name in string.gmatch(partitions or "", "[^,]+") do
    if PARTITIONS[name] then return true end
  end
  return false
end

-- The Extra field with one of those two words, and without the other.
local function with_word(extra, word)
  local rest = (extra or ""):gsub("%s*" .. OWNER_HOLD, ""):gsub("%s*" .. NO_HOLD, "")
  return ((rest .. " " .. word):gsub("^ ", ""))
end

-- Wakes the adapter. A job's id has it read that job afresh.
local function tell_adapter(job_id)
  local file = io.open("/run/gpuplan-events", "a")
  if file then
    file:write(job_id and string.format("%d", job_id) or "", "\n")
    file:close()
  end
end

local function refuse(message)
  slurm.log_user("%s", message)
  return slurm.ESLURM_ACCESS_DENIED
end

function slurm_job_submit(job_desc, part_list, submit_uid)
  local gpus = asks_for_gpus(job_desc) or is_set(job_desc.ntasks_per_tres)
  if gpus and not job_desc.reservation and is_planned(job_desc.partition, part_list) then
    if is_set(job_desc.ntasks_per_tres) then
      -- Slurm 24.11 cuts such a job's tasks and CPUs when it is released from any hold.
      return refuse("--ntasks-per-gpu does not survive a hold: use --ntasks-per-node or --gpus-per-task.")
    end
    -- Slurm reports -N1 just as it reports a job that leaves its nodes open.
    if job_desc.max_nodes == 1 and not job_desc.tres_per_node then
      job_desc.extra = (job_desc.extra and job_desc.extra .. " " or "") .. "one_node"
    end
    if job_desc.priority == 0 then job_desc.extra = with_word(job_desc.extra, OWNER_HOLD) end
    job_desc.priority = 0
    job_desc.admin_comment = STAMP
    tell_adapter()
  end
  return slurm.SUCCESS
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
  local operator, stamp = OPERATORS[modify_uid], job_rec.admin_comment or ""
  if not stamp:find(" gpuplan={", 1, true) then
    local moves = job_desc.partition ~= nil or job_desc.reservation ~= nil
    local gpus = asks_for_gpus(job_desc) or (moves and asks_for_gpus(job_rec))
    if gpus and not operator and is_planned(job_desc.partition or job_rec.partition, part_list) then
      return refuse("GPU jobs here are started by the planner: submit this one again.")
    end
    return slurm.SUCCESS
  end

  local extra = job_desc.extra or job_rec.extra or ""
  if job_desc.priority == 0 then
    if not operator then job_desc.extra = with_word(extra, OWNER_HOLD) end
  elseif is_set(job_desc.priority) and (not operator or extra:find(OWNER_HOLD, 1, true)) then
    -- A release lifts the owner's hold, and leaves the planner's.
    -- Slurm takes an empty text for no change, so a word stays in its place.
    job_desc.extra = with_word(extra, NO_HOLD)
    job_desc.priority = slurm.NO_VAL
  end
  if not operator and (job_desc.exc_nodes or job_desc.req_nodes) and stamp:find('"phase":"starting"', 1, true) then
    return refuse("This job is being started, and its nodes are chosen.")
  end
  -- The adapter's own changes set the comment or the priority.
  if not operator or job_desc.extra or not (job_desc.admin_comment or is_set(job_desc.priority)) then
    tell_adapter(job_rec.job_id)
  end
  return slurm.SUCCESS
end
