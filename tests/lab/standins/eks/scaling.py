"""What moto's Auto Scaling lacks: time, zones, stock, the termination hook, rebalancing, and Nodes."""

import time
from collections import Counter

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.models import AutoScalingBackend, InstanceState, TerminateInstanceActivity


class AutoScaling(AutoScalingBackend):
    """It drains nothing, and takes no notice of cordons or pods."""

    boot_seconds = 0.2
    hook_seconds = 0.3  # in Terminating:Wait
    stock = None  # how many more instances can be launched
    joins = True  # whether new instances become Nodes

    def make(self, name, sizes, subnets, template, machine_type, join):
        """`join` makes an instance's Node, and returns its name."""
        nothing = ("launch_config_name", "default_cooldown", "health_check_period", "health_check_type")
        asg = self.create_auto_scaling_group(
            name,
            [],
            0,
            sizes["maxSize"],
            sizes["minSize"],
            launch_template={"LaunchTemplateId": template.id, "Version": "1"},
            vpc_zone_identifier=",".join(subnets),
            load_balancers=[],
            target_group_arns=[],
            placement_group=None,
            termination_policies=["AllocationStrategy", "OldestLaunchTemplate", "OldestInstance"],
            tags=[{"Key": "k8s.io/cluster-autoscaler/enabled", "Value": "true"}],
            **dict.fromkeys(nothing),
        )
        self.create_lifecycle_hook("Terminate-LC-Hook", name, "autoscaling:EC2_INSTANCE_TERMINATING", 1800, "CONTINUE")
        asg.desired_capacity, asg.machine_type, asg.join, asg.is_short = sizes["desiredSize"], machine_type, join, False
        asg.set_desired_capacity = lambda size: setattr(asg, "desired_capacity", size)  # The next tick acts on it.
        return asg

    def resize(self, asg, low=None, size=None, high=None):
        """A size that is not given moves only as far as the limits force it."""
        asg.min_size, asg.max_size = asg.min_size if low is None else low, asg.max_size if high is None else high
        asg.desired_capacity = min(max(asg.desired_capacity if size is None else size, asg.min_size), asg.max_size)

    def update_auto_scaling_group(self, name, *, desired_capacity, min_size, max_size, **_others):
        asg = self.autoscaling_groups[name]
        self.resize(asg, min_size, desired_capacity, max_size)
        return asg

    def terminate_instance(self, instance_id, should_decrement):
        states = (state for asg in self.autoscaling_groups.values() for state in asg.instance_states)
        state = next((state for state in states if state.instance_id == instance_id), None)
        if state is None:
            raise ValidationError(f"Instance Id not found - No managed instance found for instance ID: {instance_id}")
        asg = state.auto_scaling_group
        before = asg.desired_capacity
        if should_decrement:  # Also for one that is on its way out already.
            if before <= asg.min_size:
                raise ValidationError(
                    f"Currently, desiredSize equals minSize ({asg.min_size}). Terminating instance without replacement "
                    "will violate group's min size constraint. Either set shouldDecrementDesiredCapacity flag to false "
                    "or lower group's min size."
                )
            asg.desired_capacity -= 1
        self._end(state)
        return TerminateInstanceActivity(state.instance, before)

    def tick(self):
        for asg in self.autoscaling_groups.values():
            for state in [state for state in asg.instance_states if state.due and state.due <= time.monotonic()]:
                self._advance(asg, state)
            self._meet_size(asg)

    def _advance(self, asg, state):
        if state.lifecycle_state == "Pending":
            state.node = asg.join(state.instance) if self.joins else None
            state.lifecycle_state, state.due = "InService", None
            self.update_attached_target_groups(asg.name)
            return
        if state.node:
            self.lab.machines.remove(state.node)
        asg.instance_states.remove(state)
        self.account.ec2.terminate_instances([state.instance_id])

    def _meet_size(self, asg):
        def staying():
            return [state for state in asg.instance_states if not state.lifecycle_state.startswith("Terminating")]

        def zones():
            counts = Counter(dict.fromkeys(asg.availability_zones, 0))
            counts.update(state.availability_zone for state in staying())
            return counts

        spread = max(zones().values()) - min(zones().values())
        rebalances = spread > 1 and all(item["ProcessName"] != "AZRebalance" for item in asg.suspended_processes)
        while len(staying()) < asg.desired_capacity + rebalances and self.stock != 0:
            self._launch(asg, min(sorted(zones()), key=zones().get))
        asg.is_short = len(staying()) < asg.desired_capacity
        while len(staying()) > asg.desired_capacity:
            self._end(max(staying(), key=lambda state: zones()[state.availability_zone]))  # The oldest there.

    def _launch(self, asg, zone):
        self.stock = self.stock and self.stock - 1
        subnets = (self.account.subnets[key] for key in asg.vpc_zone_identifier.split(","))
        instance = self.account.launch(asg.machine_type, next(s for s in subnets if s.availability_zone == zone))
        state = InstanceState(instance, "Pending", autoscaling_group=asg)
        state.node, state.due = None, time.monotonic() + self.boot_seconds
        asg.instance_states.append(state)

    def _end(self, state):
        state.lifecycle_state, state.due = "Terminating:Wait", time.monotonic() + self.hook_seconds
