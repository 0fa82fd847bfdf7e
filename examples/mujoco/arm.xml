<mujoco model="arm">
  <option timestep="0.01"/>
  <default>
    <joint axis="0 1 0" damping="0.3" armature="0.02"/>
    <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.3" contype="0"/>
    <motor gear="4" ctrllimited="true" ctrlrange="-1 1"/>
  </default>
  <worldbody>
    <body>
      <joint name="shoulder"/>
      <geom/>
      <body pos="0 0 -0.3">
        <joint name="elbow"/>
        <geom/>
        <site name="hand" pos="0 0 -0.3"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder"/>
    <motor joint="elbow"/>
  </actuator>
</mujoco>
