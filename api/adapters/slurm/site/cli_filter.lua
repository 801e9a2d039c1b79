-- gpuplan: before 25.05 Slurm reports no job's --segment, so copy it to the job's Extra field.

function slurm_cli_setup_defaults(options, early)
  return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, offset)
  local segment = tonumber(options["segment"] or "")
  if segment and segment > 0 then
    local extra = options["extra"] and options["extra"] .. " " or ""
    options["extra"] = string.format("%ssegment=%d", extra, segment)
  end
  return slurm.SUCCESS
end

function slurm_cli_post_submit(offset, job_id, step_id)
  return slurm.SUCCESS
end
