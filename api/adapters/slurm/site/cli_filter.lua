-- gpuplan: Slurm reports no job's --signal, and before 25.05 no --segment, so copy them to the job's Extra field.

local function note(options, text)
  local extra = options["extra"] or ""
  if not (" " .. extra .. " "):find(" " .. text .. " ", 1, true) then
    options["extra"] = extra == "" and text or extra .. " " .. text
  end
end

function slurm_cli_setup_defaults(options, early)
  return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, offset)
  local segment = tonumber(options["segment"] or "")
  if segment and segment > 0 then note(options, string.format("segment=%d", segment)) end
  local signal = options["signal"] or ""
  if signal ~= "" and not signal:match("^0@") then note(options, "signal=" .. signal) end
  return slurm.SUCCESS
end

function slurm_cli_post_submit(offset, job_id, step_id)
  return slurm.SUCCESS
end
