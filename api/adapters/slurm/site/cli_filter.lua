-- gpuplan: Slurm reports no job's --signal, and before 25.05 no --segment.
-- They travel at the end of the comment, from which job_submit.lua takes them again.

local function takes_gpus(options)
  for _, name in ipairs({ "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task", "gres", "exclusive" }) do
    if (options[name] or "unset") ~= "unset" and options[name] ~= "" then return true end
  end
  return false
end

function slurm_cli_setup_defaults(options, early)
  return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, offset)
  local notes = {}
  local segment = tonumber(options["segment"] or "")
  if segment and segment > 0 then table.insert(notes, string.format("segment=%d", segment)) end
  local signal = options["signal"] or ""
  if signal ~= "" and not signal:match("^0@") then table.insert(notes, "signal=" .. signal) end
  if #notes > 0 then
    local comment = (options["comment"] or ""):gsub(" ?gpuplan%-notes=%S*$", "")
    options["comment"] = comment .. " gpuplan-notes=" .. table.concat(notes, ";")
  end
  -- A plain --immediate fails on any hold, so it gets the time for a plan and for Slurm's next pass.
  if options["immediate"] == "1" and takes_gpus(options) then options["immediate"] = "5" end
  return slurm.SUCCESS
end

function slurm_cli_post_submit(offset, job_id, step_id)
  return slurm.SUCCESS
end
